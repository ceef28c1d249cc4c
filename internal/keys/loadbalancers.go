package keys

// Keys that keep a Service's copy from being served.
const (
	// UnservedClass is a load balancer class that no controller implements. A copy has it in place of one that the
	// profile does not allow.
	UnservedClass = Prefix + "unserved"
	// TooManyEndpoints is a label that no pod has. It is added to the selector of a Service that is far over the quota.
	TooManyEndpoints = Prefix + "too-many-endpoints"
	// EndpointsCounted marks the copy of a Service that was created under the quota of endpoints, or whose tenant has
	// since come within that quota.
	EndpointsCounted = Prefix + "endpoints-counted"
)
