// Package placement assigns a tenant's pods and claims to super clusters, and moves those that cannot run where they are.
// A cluster is named by its Target's name, or as [engine.Home].
//
//   - assigned.go and remotepods.go tell other packages where a pod, a claim or a node is.
//   - pod.go implements [pod.Placer], and claim.go [storage.Placer]. placer.go hands them to those controllers.
//   - handover.go has the protocol by which an object changes clusters.
//   - evict.go and presence.go empty a target.
//
// Each decision is made in the session of the object's assigned cluster. That is what makes a hand-over safe, and it keeps
// a target that hangs from occupying the home cluster's workers.
package placement
