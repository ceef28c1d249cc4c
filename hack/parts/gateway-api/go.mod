module github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/parts/gateway-api

go 1.26.0

// Only the CRDs are taken from this module. Nothing imports it, so do not tidy.
require sigs.k8s.io/gateway-api v1.5.1
