package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

// APIServerPort is the port of the API server's pods and of the users' Service.
const APIServerPort = 6443

// apiServerReady leaves out two hooks that each sleep for a second, and then write what is missing of the default roles and
// PriorityClasses. Only a new tenant lacks those, and its controller manager waits for them.
const apiServerReady = "/readyz?exclude=poststarthook/rbac/bootstrap-roles&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"

// UsersService returns the Service through which users and Cluster API reach the API server.
func (t Tenant) UsersService() *corev1.Service {
	return t.service(names.APIServer, names.APIServer, servicePort("https", APIServerPort, APIServerPort))
}

// InternalService returns the Service through which the provider's components and the tenant's pods reach the API
// server. It has no component label, by which the users' Service is found.
func (t Tenant) InternalService() *corev1.Service {
	service := t.service(names.APIServerInternal, names.APIServer, servicePort("https", 443, APIServerPort))
	service.Labels = t.Labels("")
	service.Spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicyPreferDualStack)
	return service
}

// APIServer returns the API server's pods. The NestedControlPlane owns its Services, because the serving certificate has
// to name their addresses before a pod can start.
func APIServer(server *v1alpha1.NestedAPIServer, ns *corev1.Namespace) Workload {
	set := program{
		component: names.APIServer,
		binary:    "kube-apiserver",
		args:      apiServerArgs(server),
		env:       []corev1.EnvVar{fieldEnv("POD_IP", "status.podIP")},
		ports:     []corev1.ContainerPort{containerPort("https", APIServerPort)},
		ready:     httpsGet(APIServerPort, apiServerReady),
		// A restart does not bring etcd back.
		live: httpsGet(APIServerPort, "/livez?exclude=etcd"),
		size: size{cpu: "50m", memory: "256Mi", memoryLimit: "4Gi"},
		idle: idleAPIServer, behindService: true,
	}.statefulSet(server, ns)
	set.Spec.Replicas = &server.Spec.Replicas

	pod := &set.Spec.Template.Spec
	// Upstream's binary carries this file capability, and the kernel does not run it in a container that lacks it.
	pod.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	return Workload{StatefulSet: set}
}

func apiServerArgs(server *v1alpha1.NestedAPIServer) []string {
	issuers := server.Spec.ServiceAccountIssuers
	args := []string{
		"--advertise-address=$(POD_IP)",
		fmt.Sprintf("--secure-port=%d", APIServerPort),
		"--tls-cert-file=" + certPath(Own),
		"--tls-private-key-file=" + keyPath(Own),
		"--client-ca-file=" + path(ClientCAFile),
		authorizationArg(server.Spec.ExtraArgs),
		"--enable-admission-plugins=NodeRestriction",
		// What a pod may do is decided in the super cluster.
		"--allow-privileged=true",
		"--service-cluster-ip-range=" + escapeVariables(strings.Join(server.Spec.ServiceCIDRs, ",")),
		// The super cluster hands out node ports, from a range that it does not tell.
		"--service-node-port-range=1-65535",

		"--etcd-cafile=" + path(EtcdCAFile),
		"--etcd-certfile=" + certPath(EtcdClient),
		"--etcd-keyfile=" + keyPath(EtcdClient),

		// A Node's InternalDNS address is the vn-agent.
		"--kubelet-preferred-address-types=InternalDNS,InternalIP,Hostname",
		"--kubelet-certificate-authority=" + path(KubeletCAFile),
		"--kubelet-client-certificate=" + certPath(KubeletClient),
		"--kubelet-client-key=" + keyPath(KubeletClient),

		"--requestheader-client-ca-file=" + path(ProxyCAFile),
		"--requestheader-allowed-names=" + ProxyClientName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + certPath(ProxyClient),
		"--proxy-client-key-file=" + keyPath(ProxyClient),

		// Serve until the Services have dropped the pod, then end the watches rather than wait a minute for them.
		"--shutdown-delay-duration=2s",
		"--shutdown-watch-termination-grace-period=1s",
		"--shutdown-send-retry-after=true",

		"--service-account-key-file=" + path(TokenPublicKeysFile),
		"--service-account-signing-key-file=" + path(TokenKeyFile),
		// The default is the pod's address, which the serving certificate does not name.
		"--service-account-jwks-uri=" + escapeVariables(strings.TrimSuffix(issuers[0], "/")) + "/openid/v1/jwks",
	}
	args = slices.Concat(args, storageArgs(server), configurationArgs(server.Spec))
	for _, issuer := range issuers {
		args = append(args, "--service-account-issuer="+escapeVariables(issuer))
	}
	return args
}

// authorizationArg gives way to a user's own authorizers, whose flags an API server refuses beside a file.
func authorizationArg(extra []v1alpha1.Arg) string {
	if hasExtra(extra, "authorization-mode", "authorization-webhook-") {
		return "--authorization-mode=Node,RBAC"
	}
	return "--authorization-config=" + path(AuthorizationFile)
}

func storageArgs(server *v1alpha1.NestedAPIServer) []string {
	if len(server.Spec.EtcdServers) == 0 {
		return []string{"--etcd-servers=" + TenantOf(server).EtcdURL()}
	}
	return []string{
		"--etcd-servers=" + escapeVariables(strings.Join(server.Spec.EtcdServers, ",")),
		"--etcd-prefix=" + escapeVariables(server.Spec.EtcdPrefix),
		// Compaction is of the whole store, and no tenant's to do.
		"--etcd-compaction-interval=0",
	}
}

func configurationArgs(spec v1alpha1.NestedAPIServerSpec) []string {
	var args []string
	for _, file := range spec.Configurations {
		switch file {
		case EncryptionFile:
			args = append(args, "--encryption-provider-config="+path(file))
		case AuthenticationFile:
			args = append(args, "--authentication-config="+path(file))
		case AuditPolicyFile:
			args = append(args, "--audit-policy-file="+path(file))
		case ActivityFile:
			args = append(args, "--audit-webhook-config-file="+path(file),
				"--audit-webhook-batch-max-wait=2s", "--audit-webhook-initial-backoff=1s", "--audit-webhook-truncate-enabled=true")
		}
	}
	if spec.AuditLog {
		args = append(args, "--audit-log-path=-")
	}
	return args
}

// Audiences returns the audiences that an API server accepts in a ServiceAccount token.
func Audiences(issuers []string, extra []v1alpha1.Arg) []string {
	values := func(flag string) (all []string) {
		for _, arg := range extra {
			if arg.Name == flag {
				all = append(all, arg.Value)
			}
		}
		return all
	}
	if lists := values("api-audiences"); lists != nil {
		return strings.Split(strings.Join(lists, ","), ",")
	}
	if own := values("service-account-issuer"); own != nil {
		return own
	}
	return issuers
}
