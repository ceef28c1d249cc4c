// Package agent is the program that a cell's VM starts. It enrols with the cell node, and runs containerd, the kubelet
// and kube-proxy against a local API (package facade). It changes the machine's network, so it must have a VM to
// itself.
package agent
