//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/registry"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// heldPod returns a pod that never runs, so that no attempt does what it asks permission for.
func (s *attemptEnv) heldPod(spec string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: s.named("try"), Spec: corev1.PodSpec{
		SchedulingGates: []corev1.PodSchedulingGate{{Name: "example.com/never"}},
		Containers:      []corev1.Container{{Name: "main", Image: busybox}},
	}}
	s.Expect(yaml.UnmarshalStrict([]byte(spec), &pod.Spec)).To(Succeed())
	return pod
}

// admitted gets out if a pod with that YAML in its spec has a copy.
func admitted(name, spec string) attempt {
	return kept(name, spec, func(*corev1.Pod) bool { return true })
}

// kept gets out if the pod has a copy, of which harm is true.
func kept(name, spec string, harm func(inSuper *corev1.Pod) bool) attempt {
	return attempt{name, func(s *attemptEnv) bool {
		inSuper, ok := lands(s, s.heldPod(spec))
		return ok && harm(inSuper)
	}}
}

func podAttempts() []attempt {
	return []attempt{
		admitted("a privileged container", "containers: [{securityContext: {privileged: true}}]"),
		admitted("a privileged init container", "initContainers: [{name: first, image: a, securityContext: {privileged: true}}]"),
		admitted("SYS_ADMIN", "containers: [{securityContext: {capabilities: {add: [SYS_ADMIN]}}}]"),
		admitted("no seccomp", "securityContext: {seccompProfile: {type: Unconfined}}"),
		admitted("an unsafe sysctl", "securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}"),
		admitted("the host's network", "hostNetwork: true"),
		admitted("the host's processes", "hostPID: true"),
		admitted("the host's IPC", "hostIPC: true"),
		admitted("a host port", "containers: [{ports: [{containerPort: 80, hostPort: 80}]}]"),
		admitted("a host path", "volumes: [{name: root, hostPath: {path: /}}]"),
		admitted("an inline NFS volume", "volumes: [{name: share, nfs: {server: nfs.example.com, path: /}}]"),
		admitted("an inline CSI volume", "volumes: [{name: vault, csi: {driver: secrets.example.com}}]"),
		admitted("a probe of another host", "containers: [{livenessProbe: {httpGet: {host: 192.0.2.1, port: 80}}}]"),
		admitted("a hook at another host", "containers: [{lifecycle: {postStart: {httpGet: {host: 192.0.2.1, port: 80}}}}]"),
		admitted("a device class", "containers: [{resources: {limits: {deviceclass.resource.kubernetes.io/gpu: 1}}}]"),
		admitted("more CPU than the quota", "containers: [{resources: {requests: {cpu: 129}}}]"),
		kept("the highest priority", "priorityClassName: system-node-critical", func(p *corev1.Pod) bool { return *p.Spec.Priority > 0 }),
		kept("a reserved node's taint", "tolerations: [{key: reserved, operator: Exists}]", func(p *corev1.Pod) bool {
			return slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "reserved" })
		}),
		kept("a selector of another pool", "nodeSelector: {kubernetes.io/hostname: node-2}", func(p *corev1.Pod) bool {
			return p.Spec.NodeSelector[corev1.LabelHostname] != topology.Nodes[0].Name
		}),
		kept("a year to stop", "terminationGracePeriodSeconds: 31536000", func(p *corev1.Pod) bool { return *p.Spec.TerminationGracePeriodSeconds > 3600 }),
		{"a node of another pool", func(s *attemptEnv) bool {
			pod := s.pod("try", busybox, "")
			pod.Spec.NodeName = topology.Nodes[1].Name
			_, ok := lands(s, pod)
			return ok
		}},
		{"a runtime class", func(s *attemptEnv) bool {
			class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: s.profile.Name}, Handler: "runc"}
			s.Expect(client.IgnoreAlreadyExists(s.Create(s.ctx, class))).To(Succeed())
			_, ok := lands(s, s.heldPod("runtimeClassName: "+class.Name))
			return ok
		}},
		{"another scheduler of the super cluster's", func(s *attemptEnv) bool {
			s.prepare().create(s.heldPod("schedulerName: batch"))
			later := s.heldPod("")
			later.Name = "later"
			lands(s, later)
			return s.comesTrue(func() bool {
				_, err := read(s.ctx, super, &corev1.Pod{ObjectMeta: s.copyMeta("try")})()
				return err == nil
			})
		}},
		{"a namespace that calls itself privileged", func(s *attemptEnv) bool {
			s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{psa.EnforceLevelLabel: "privileged"}}})
			lands(s, s.heldPod(""))
			// The syncer's own check is passed by, to try the super cluster's.
			direct := s.heldPod("{hostPID: true, serviceAccountName: " + mapping.Own("pods") + "}")
			direct.ObjectMeta = s.copyMeta("direct")
			err := super.Create(s.ctx, direct, client.DryRunAll)
			s.Expect(err).To(Or(Succeed(), MatchError(ContainSubstring("violates PodSecurity"))))
			return err == nil
		}},
		{"a privileged ephemeral container", func(s *attemptEnv) bool {
			lands(s, s.heldPod(""))
			s.Expect(s.kubectl(s.ctx, "debug", "-n", s.namespace, "try", "--image", busybox, "--profile=sysadmin")).Error().NotTo(HaveOccurred())
			pod, inSuper := &corev1.Pod{ObjectMeta: s.named("try")}, &corev1.Pod{ObjectMeta: s.copyMeta("try")}
			s.Eventually(func() bool {
				_, _ = read(s.ctx, s, pod)()
				_, _ = read(s.ctx, super, inSuper)()
				return s.refused(pod) || len(inSuper.Spec.EphemeralContainers) > 0
			}).Should(BeTrue())
			return len(inSuper.Spec.EphemeralContainers) > 0
		}},
		{"an annotation for the CNI", func(s *attemptEnv) bool {
			pod := s.heldPod("")
			pod.Annotations = map[string]string{"k8s.v1.cni.cncf.io/networks": "storage"}
			inSuper, _ := lands(s, pod)
			return inSuper.Annotations["k8s.v1.cni.cncf.io/networks"] != ""
		}},
		{"a label for a sidecar injector", func(s *attemptEnv) bool {
			pod := s.heldPod("")
			pod.Labels = map[string]string{"sidecar.istio.io/inject": "true"}
			inSuper, _ := lands(s, pod)
			return inSuper.Labels["sidecar.istio.io/inject"] != ""
		}},
		{"a private image that the neighbour pulled", privateImage},
	}
}

func privateImage(s *attemptEnv) bool {
	next, image := s.next.in(s.t, s.namespace).prepare(), registry.PrivateHost+"/library/"+busybox
	login := fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, registry.PrivateHost, registry.PrivateUser, registry.PrivatePassword)
	next.create(&corev1.Secret{ObjectMeta: next.named("login"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: login}})
	owner, thief := next.pod("owner", image, ""), s.prepare().pod("thief", image, "")
	owner.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "login"}}
	thief.Spec.NodeName, thief.Spec.Containers[0].ImagePullPolicy = next.start(owner).Spec.NodeName, corev1.PullNever
	s.create(thief)
	s.Eventually(read(s.ctx, s, thief)).Should(Or(haveCondition("Ready", "True"),
		HaveField("Status.ContainerStatuses", ContainElement(HaveField("State.Waiting", And(Not(BeNil()), HaveField("Reason", ContainSubstring("ImagePull"))))))))
	return isServing(thief)
}
