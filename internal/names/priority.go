package names

// The PriorityClasses that the provider installs, from the highest down. All rank above tenants' pods.
const (
	// PriorityPrefix begins the name of each.
	PriorityPrefix = "nested-system-"
	// ProviderPriority is for the provider's own Deployments.
	ProviderPriority = PriorityPrefix + "provider"
	// ControlPlanePriority is for the pods of a control plane, and those that back up and restore it.
	ControlPlanePriority = PriorityPrefix + "control-plane"
	// TenantDNSPriority is for a tenant's DNS servers.
	TenantDNSPriority = PriorityPrefix + "tenant-dns"
)
