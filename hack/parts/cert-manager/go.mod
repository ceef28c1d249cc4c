module github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/parts/cert-manager

go 1.26.0

// Only the CRDs are taken from this module. Nothing imports it, so do not tidy.
require github.com/cert-manager/cert-manager v1.21.1
