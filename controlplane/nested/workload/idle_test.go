package workload

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestIdleTuningGivesWayToTheUser(t *testing.T) {
	const interval = "--watch-progress-notify-interval="
	for settings, want := range map[string]struct{ interval, processors string }{
		`{}`:                                  {"1m", "1"},
		`{resources: {requests: {cpu: "2"}}}`: {"5s", ""},
		`{patch: {spec: {containers: [{name: etcd, resources: {limits: {cpu: "4"}}}]}}}`:       {"5s", ""},
		`{patch: {spec: {containers: [{name: sidecar, resources: {limits: {cpu: "4"}}}]}}}`:    {"1m", "1"},
		`{patch: {spec: {containers: [{name: etcd, env: [{name: GOMAXPROCS, value: "8"}]}]}}}`: {"1m", "8"},
		`{extraArgs: [{name: watch-progress-notify-interval, value: 2s}]}`:                     {"2s", "1"},
	} {
		g, etcd := NewWithT(t), &v1alpha1.NestedEtcd{}
		g.Expect(yaml.UnmarshalStrict([]byte(settings), &etcd.Spec.ComponentSettings)).To(Succeed())
		w := Etcd(etcd, &corev1.Namespace{})
		g.Expect(w.Patch(etcd.Spec.Patch)).To(Succeed())
		var container corev1.Container
		g.Expect(w.StatefulSet.Spec.Template.Spec.Containers).To(ContainElement(HaveField("Name", "etcd"), &container))
		var intervals []string
		g.Expect(container.Args).To(ContainElement(HavePrefix(interval), &intervals))
		g.Expect(intervals).To(ConsistOf(interval+want.interval), settings)
		env := map[string]string{}
		for _, variable := range container.Env {
			env[variable.Name] = variable.Value
		}
		g.Expect(env["GOMAXPROCS"]).To(Equal(want.processors), settings)
		g.Expect(env["GOGC"] != "").To(Equal(want.processors != ""), settings)
	}
}

func TestAPatchMayGiveATunedVariableASource(t *testing.T) {
	g, etcd := NewWithT(t), &v1alpha1.NestedEtcd{}
	const settings = `{patch: {spec: {containers: [{name: etcd, env: [{name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}]}}}`
	g.Expect(yaml.UnmarshalStrict([]byte(settings), &etcd.Spec.ComponentSettings)).To(Succeed())
	w := Etcd(etcd, &corev1.Namespace{})
	g.Expect(w.Patch(etcd.Spec.Patch)).To(Succeed())
	g.Expect(w.StatefulSet.Spec.Template.Spec.Containers[0].Env).To(ContainElement(corev1.EnvVar{
		Name: "GOMAXPROCS", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}},
	}))
}

func TestOnlyAnUnsizedAPIServerDropsWatchCaches(t *testing.T) {
	g := NewWithT(t)
	server := &v1alpha1.NestedAPIServer{Spec: v1alpha1.NestedAPIServerSpec{ServiceAccountIssuers: []string{"https://a"}}}
	args := func() []string {
		return APIServer(server, &corev1.Namespace{}).StatefulSet.Spec.Template.Spec.Containers[0].Args
	}
	var flag string
	g.Expect(args()).To(ContainElement(HavePrefix("--watch-cache-sizes="), &flag))
	sizes := strings.Split(strings.TrimPrefix(flag, "--watch-cache-sizes="), ",")
	g.Expect(sizes).To(And(ContainElement("csinodes.storage.k8s.io#0"), HaveEach(MatchRegexp(`^[a-z0-9.]+#0$`))))
	g.Expect(sizes).NotTo(ContainElement(MatchRegexp(`^(pods|deployments|networkpolicies)\b|rbac|webhook`)))

	g.Expect(yaml.UnmarshalStrict([]byte(`{resources: {requests: {memory: 1Gi}}}`), &server.Spec.ComponentSettings)).To(Succeed())
	g.Expect(args()).NotTo(ContainElement(HavePrefix("--watch-cache")))
}
