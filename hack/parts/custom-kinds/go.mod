module github.com/clusterapiprovidernested/cluster-api-provider-nested/hack/parts/custom-kinds

go 1.26.0

// Only the CRDs are taken from these modules. Nothing imports them, so do not tidy.
require (
	github.com/kubernetes-csi/external-snapshotter/client/v8 v8.4.0
	sigs.k8s.io/gateway-api v1.4.1
)
