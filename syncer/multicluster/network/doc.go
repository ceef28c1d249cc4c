// Package network makes a tenant's Services, EndpointSlices, Ingresses, NetworkPolicies and DNS work across clusters.
//
// It adapts the single-cluster controllers of syncer/resources, once for the home cluster and once for a target. The home
// cluster assigns addresses and reports status. A target repeats what the pods there need.
package network
