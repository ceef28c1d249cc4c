package network

import (
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/engine"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/multicluster/peeraddresses"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/resources/networking"
)

var endpointSlices = networking.EndpointSlices{RemotePods: peeraddresses.RemotePods}

// HomeEndpointSlices syncs EndpointSlices in the home cluster, where it also tells the tenant of refused addresses.
var HomeEndpointSlices = endpointSlices.Controller().OnSuccess(endpointSlices.ReportRefused).WithWatches(
	peeraddresses.OnChange(func(s *engine.Session) { resources.EndpointSlices.EnqueueAll(s, "") }),
)

// TargetEndpointSlices syncs EndpointSlices in a target.
var TargetEndpointSlices = endpointSlices.Controller()
