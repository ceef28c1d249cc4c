package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	controllerManagerPort = 10257
	schedulerPort         = 10259
)

// superControllers do work that the super cluster does for a tenant: its nodes send no heartbeat, and its volumes are
// bound, attached and grown there.
var superControllers = []string{
	"node-lifecycle-controller",
	"node-ipam-controller",
	"ttl-controller",
	"persistentvolume-binder-controller",
	"persistentvolume-attach-detach-controller",
	"persistentvolume-expander-controller",
}

// ControllerManager returns the controller manager's pods.
func ControllerManager(manager *v1alpha1.NestedControllerManager, ns *corev1.Namespace) Workload {
	return Workload{StatefulSet: program{
		component: names.ControllerManager,
		binary:    "kube-controller-manager",
		args: append(slices.Concat(clientArgs(controllerManagerPort, manager.Spec), signingArgs(manager.Spec.ExtraArgs)),
			"--controllers=*,-"+strings.Join(superControllers, ",-"),
			"--cluster-name="+manager.Spec.ClusterName,
			"--use-service-account-credentials=true",
			"--service-account-private-key-file="+path(TokenKeyFile),
			"--root-ca-file="+path(CAFile),
			// Each controller's credentials take several requests, and the default rate makes that most of a first start.
			"--kube-api-qps=200",
			"--kube-api-burst=400",
		),
		ports: []corev1.ContainerPort{containerPort("https", controllerManagerPort)},
		ready: httpsGet(controllerManagerPort, "/healthz"), live: httpsGet(controllerManagerPort, "/healthz"),
		size: size{cpu: "20m", memory: "96Mi", memoryLimit: "2Gi"},
		idle: idleClient,
	}.statefulSet(manager, ns)}
}

// signingArgs have the user CA sign every client certificate that is requested in the tenant, so that a revocation also
// ends those which an administrator made for later.
func signingArgs(extra []v1alpha1.Arg) []string {
	pair := func(prefix, file string) []string {
		return []string{"--cluster-signing-" + prefix + "cert-file=" + certPath(file), "--cluster-signing-" + prefix + "key-file=" + keyPath(file)}
	}
	// One signer for all cannot be combined with the flags for each.
	if hasExtra(extra, "cluster-signing-cert-file", "cluster-signing-key-file") {
		return pair("", Signer)
	}
	return slices.Concat(pair("kube-apiserver-client-", UserSigner), pair("kubelet-client-", UserSigner), pair("kubelet-serving-", Signer))
}

// Scheduler returns the scheduler's pods.
func Scheduler(scheduler *v1alpha1.NestedScheduler, ns *corev1.Namespace) Workload {
	return Workload{StatefulSet: program{
		component: names.Scheduler,
		binary:    "kube-scheduler",
		args:      clientArgs(schedulerPort, scheduler.Spec),
		ports:     []corev1.ContainerPort{containerPort("https", schedulerPort)},
		// Its /readyz waits for caches, which the tenant's RBAC can keep from filling.
		ready: httpsGet(schedulerPort, "/livez"), live: httpsGet(schedulerPort, "/livez"),
		size: size{cpu: "10m", memory: "64Mi", memoryLimit: "1Gi"},
		idle: idleClient,
	}.statefulSet(scheduler, ns)}
}

// clientArgs are the flags that the controller manager and the scheduler share.
func clientArgs(port int, spec v1alpha1.ComponentSpec) []string {
	return []string{
		"--kubeconfig=" + path(KubeconfigFile),
		"--authentication-kubeconfig=" + path(KubeconfigFile),
		"--authorization-kubeconfig=" + path(KubeconfigFile),
		// The lookup is fatal when the API server is away at start-up.
		"--authentication-skip-lookup=true",
		"--client-ca-file=" + path(CAFile),
		fmt.Sprintf("--secure-port=%d", port),
		"--tls-cert-file=" + certPath(Own),
		"--tls-private-key-file=" + keyPath(Own),
		// A StatefulSet never runs two pods of one name. For one pod a lease only adds writes, and an exit when it is lost.
		fmt.Sprint("--leader-elect=", spec.Candidates > 0),
	}
}
