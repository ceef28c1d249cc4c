// Package agent is the first program of a cell. It enrols with the node, and runs containerd, the kubelet and
// kube-proxy against the facade. It changes the machine's network and is meant for a VM of its own.
package agent
