package names

// Objects with which the vn-agent reads kubelets. They are in the provider's namespace, in the home cluster and in each
// target.
const (
	// KubeletStats is the ServiceAccount whose token kubelets are shown. It may read their statistics and nothing else.
	KubeletStats = "nested-kubelet-stats"
	// KubeletTrust is the ConfigMap in which an admin may say how kubelets' certificates are verified.
	KubeletTrust = "nested-kubelet-trust"
)
