package gce

import infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"

// ClassSpec returns the spec.gce of a class that launches in the cloud at the endpoint. The Secret must hold
// Credentials.
func ClassSpec(endpoint, secret string) *infrav1.GCECells {
	return &infrav1.GCECells{
		Project: Project, Region: Region, Zones: []string{ZoneA, ZoneB}, Subnetwork: Subnetwork, ServiceAccount: ServiceAccount,
		Endpoint: endpoint, CredentialsSecret: secret,
	}
}
