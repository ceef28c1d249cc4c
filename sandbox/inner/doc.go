// Package inner is the first process of the hub, of each node and of each machine of the local cloud. It runs only as the
// root of an unprivileged user namespace, where its mounts, routes and sysctls are the sandbox's own.
package inner
