package keys

// InternalAddress (on an adopted control plane's kubeconfig Secret) lists the cluster IPs (comma-separated) of a Service
// that leads to the API server on port 443, and that its certificate names.
const InternalAddress = Prefix + "internal-address"

// AlternateEndpoints (on an API server's Service) lists URLs (comma-separated) that something outside the provider
// forwards to it. `kubectl nested kubeconfig` tries them when the Cluster's own endpoint is out of reach.
const AlternateEndpoints = Prefix + "alternate-endpoints"
