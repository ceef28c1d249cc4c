package link

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// PolicyPath takes PUT in the cell, with a Policy, and answers once that is in force. An agent too old to enforce
// policies answers 404.
const PolicyPath = "/policy"

// Policy is the NetworkPolicies that select a cell's pod, with each selector resolved to addresses.
type Policy struct {
	Ingress Direction `json:"ingress"`
	Egress  Direction `json:"egress"`
}

// Isolates reports whether the policy restricts any traffic.
func (p Policy) Isolates() bool { return p.Ingress.Isolated || p.Egress.Isolated }

// Direction is ingress or egress. If it is Isolated, it allows only what one of its Rules allows.
type Direction struct {
	Isolated bool   `json:"isolated,omitempty"`
	Rules    []Rule `json:"rules,omitempty"`
}

// Rule allows connections with one of the Peers at one of the Ports. No Peers allow nothing, and no Ports stand for all.
type Rule struct {
	Peers []netip.Prefix `json:"peers"`
	Ports []Ports        `json:"ports,omitempty"`
}

// Ports is a range of destination ports.
type Ports struct {
	Protocol corev1.Protocol `json:"protocol"`
	First    uint16          `json:"first"`
	Last     uint16          `json:"last"`
}
