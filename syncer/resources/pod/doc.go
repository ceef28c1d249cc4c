// Package pod runs a tenant's pods in the super cluster. It decides when a pod's copy is created, changed and deleted.
// Package podtranslate decides what the copy looks like.
//
// A pod passes through these files:
//
//   - controller.go compares the pod with its copy, and picks one of the steps that follow.
//   - scheduling.go works out on which nodes the copy may run.
//   - create.go copies what the pod refers to, and then the pod.
//   - bind.go binds the pod to the node that the super cluster's scheduler chose for the copy.
//   - sync.go applies later changes to the copy, and the copy's status to the pod.
//   - delete.go deletes one of the two when the other goes.
//
// Two guards apply throughout: atmostonce.go keeps a pod from running twice, and security.go keeps it from running without
// one of its security fields.
package pod
