package names

// TenantMetrics is the Service in a tenant's kube-system through which its API server reaches the metrics API.
const TenantMetrics = "nested-metrics"
