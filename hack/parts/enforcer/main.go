// Command enforcer is kube-router's NetworkPolicy controller for a node of the sandbox.
//
// kube-router learns of a pod's address from its status, a second after its containers start. Until then the pod is
// neither confined nor admitted by its peers. So this program is also a CNI plugin, which tells each node's controller
// of the address and holds the pod back until all have acted.
package main

import (
	"flag"
	"os"

	"k8s.io/klog/v2"
)

func main() {
	if command := os.Getenv("CNI_COMMAND"); command != "" {
		os.Exit(plugin(command))
	}
	var o options
	flag.StringVar(&o.kubeconfig, "kubeconfig", "", "")
	flag.StringVar(&o.node, "node", "", "the node's name")
	flag.StringVar(&o.services, "services", "", "the range of cluster IPs")
	flag.StringVar(&o.socket, "socket", "", "where the plugin calls")
	klog.InitFlags(nil)
	flag.Parse()
	klog.Exit(serve(o))
}
