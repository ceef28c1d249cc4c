// Package local is the driver that runs the super cluster in private Linux namespaces, with no privilege.
//
// One keeper process stays on the host. It starts the hub and forwards loopback ports into it; the hub starts the
// nodes. Ending the keeper ends all of them, and the kernel removes their mounts and networks.
package local

// Name is what --driver calls this driver.
const Name = "local"
