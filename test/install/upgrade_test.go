//go:build e2e && linux

package install_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var released = flag.String("released", "", "the commit that TestUpgradeFromTheRelease starts from")

// TestUpgradeFromTheRelease stores data with the released provider, and upgrades by the changelog's steps.
func TestUpgradeFromTheRelease(t *testing.T) {
	NewWithT(t).Expect(*released).NotTo(BeEmpty(), "-released; run make test-upgrade")
	u := newUser(t)
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Join(u.root, "dist")) })
	u.run("rm -rf dist")
	u.installRelease(*released)

	shop, night, gone := tenant{u, "shop"}, tenant{u, "night"}, tenant{u, "gone"}
	for _, each := range []tenant{shop, night, gone} {
		u.run("kubectl nested create " + each.name + " --wait")
		each.run("wait --for=create serviceaccount/default --timeout=2m")
		each.run("apply -f test/install/testdata/stored.yaml")
		each.write("first")
	}
	shop.run("apply -f test/install/testdata/running.yaml")
	shop.run("wait pod/web pod/vm pod/tokenless --for=condition=Ready --timeout=3m")
	shop.run("wait job/once --for=condition=Complete --timeout=3m")
	u.run("kubectl apply -f test/install/testdata/shelf.yaml && kubectl nested backup shop --claim=shelf --name=monday --wait")
	shop.run("create configmap tuesday")
	u.run("kubectl nested sleep night --wait")
	goneID := u.run("kubectl get nestedcluster gone -o jsonpath='{.spec.tenantID}'")
	u.run("kubectl patch nestedcontrolplane gone --type=merge -p 'spec: {lifetime: {volumes: Retain}}'")
	u.Eventually(u.try).WithArguments("kubectl get nestedcluster gone -o jsonpath='{.metadata.annotations}'").Should(ContainSubstring("retain"))
	u.run("kubectl nested delete gone --wait")
	oldKubeconfig := filepath.Join(u.home, "shop.kubeconfig")
	u.run("kubectl nested kubeconfig shop > " + oldKubeconfig)
	before, oldBuild := shop.containers(), u.run("kubectl get nestedcontrolplane shop -o jsonpath='{.status.provider.build}'")
	u.Expect(before).To(ContainSubstring("vm "))

	u.follow("CHANGELOG.md", "clusterctl upgrade")

	u.Eventually(u.try).WithArguments("kubectl get nestedcontrolplane shop -o jsonpath='{.status.provider.build}'").ShouldNot(Equal(oldBuild))
	u.run("kubectl wait nestedcontrolplane/shop nestedcluster/shop --for=condition=Ready --timeout=5m")
	u.Expect(u.run("kubectl get secret shop-kubeconfig -o jsonpath='{.metadata.annotations}'")).To(BeEmpty(), "the state has moved to the NestedCluster")
	shop.expectStored("first")
	shop.expectServing()
	u.run("kubectl --kubeconfig " + oldKubeconfig + " get configmap tuesday")
	shop.run("run after --image=busybox:1.37 --restart=Never -- true")
	shop.run("wait pod/after --for=jsonpath={.status.phase}=Succeeded --timeout=3m")
	shop.run("delete pod after")
	u.Expect(shop.containers()).To(Equal(before), "no pod is restarted")
	u.Expect(u.run("kubectl get nestedcluster shop -o jsonpath='{.status.conditions[?(@.type==\"PodsCompliant\")].status}'")).To(Equal("True"))

	t.Log("the sleeping tenant has slept through it, and wakes whole")
	u.Expect(u.run("kubectl nested list")).To(MatchRegexp(`(?m)^night +Asleep `))
	u.Eventually(u.try).WithArguments("kubectl get deployments,services,endpointslices -o name").Should(And(
		Not(ContainSubstring("/night-waker")), ContainSubstring("/night-apiserver-waker-ipv4"),
	))
	u.run("kubectl nested wake night --wait")
	night.expectStored("first")

	t.Log("what the release retained comes back")
	u.env = append(u.env, "NAME=gone", "ID="+goneID)
	u.follow("CHANGELOG.md", "$ID")
	gone.expectStored("first")

	t.Log("the release's archive restores")
	u.run("kubectl nested restore shop --from=monday --in-place --wait")
	u.Expect(shop.run("get configmaps -o name")).NotTo(ContainSubstring("tuesday"))
	shop.expectStored("first")
	shop.expectServing()
	u.Expect(shop.containers()).To(Equal(before), "no pod is restarted")

	t.Log("a tenant of the release is kept when it is deleted")
	night.write("second")
	u.run("kubectl nested delete night --wait && kubectl nested undelete night --wait")
	night.expectStored("first\nsecond")

	t.Log("the release's archive alone brings a tenant back, with its keys")
	u.run("kubectl nested delete shop --purge --wait && kubectl nested restore shop --from=monday --wait")
	shop.expectSecret()
	u.run("kubectl nested doctor")
}

// installRelease has that commit's own sandbox program install its provider, its plugin and its cells' agent.
func (u *user) installRelease(commit string) {
	// The path is the same on every run, so that Go's build cache serves the next.
	source := filepath.Join(u.root, "_artifacts", "released")
	u.t.Cleanup(func() { _ = os.RemoveAll(source) })
	u.run(fmt.Sprintf("rm -rf %[1]s && mkdir -p %[1]s && git archive %[2]s | tar -x -C %[1]s", source, commit))
	u.run("cd " + source + " && go build -buildvcs=false -o bin/ ./cmd/sandbox && bin/sandbox up")
	// clusterctl replaces the provider's Services, so cells dial one of the admin's, as the manual has them do.
	u.run("kubectl apply -f test/install/testdata/cells-service.yaml")
	address := u.run("kubectl get service nested-cells -n nested-system -o jsonpath='{.spec.clusterIP}'")
	u.run(fmt.Sprintf(`kubectl patch cellclass default --type=merge -p 'spec: {nodeAddress: "%s:8443"}'`, address))
}

// tenant is a tenant as its user reaches it.
type tenant struct {
	user *user
	name string
}

func (t tenant) kubectl(args string) string {
	return "kubectl nested connect " + t.name + " -- kubectl " + args
}

func (t tenant) run(args string) string { return t.user.run(t.kubectl(args)) }

func (t tenant) write(word string) {
	t.run("rollout status statefulset/db --timeout=3m")
	t.run("exec db-0 -- sh -c 'echo " + word + " >> /data/words'")
}

func (t tenant) expectStored(words string) {
	t.user.THelper()
	t.user.Eventually(t.user.try).WithArguments(t.kubectl("exec db-0 -- cat /data/words")).Should(Equal(words + "\n"))
	t.expectSecret()
}

// expectSecret also shows that the tenant has its storage key.
func (t tenant) expectSecret() {
	t.user.THelper()
	t.user.Expect(t.run("get secret password -o go-template='{{.data.word | base64decode}}'")).To(Equal("swordfish"))
}

// expectServing checks DNS, the Service and the network between a node's pod and a cell, both ways.
func (t tenant) expectServing() {
	t.user.THelper()
	for from, to := range map[string]string{"web": "vm", "vm": "web"} {
		t.user.Eventually(t.user.try).WithArguments(t.kubectl("exec " + from + " -- curl -sS -m 5 http://" + to + "/hostname")).Should(Equal(to))
	}
}

// containers names the containers of the tenant's own pods, as both sides know them.
func (t tenant) containers() string {
	const format = `-o jsonpath='{range .items[*]}{.metadata.name} {.metadata.uid} {.status.containerStatuses[*].containerID} ` +
		`{.status.containerStatuses[*].restartCount} {.metadata.deletionTimestamp}{"\n"}{end}'`
	id := t.user.run("kubectl get nestedcluster " + t.name + " -o jsonpath='{.spec.tenantID}'")
	copies := t.user.run("kubectl get pods -A -l nested.cluster.x-k8s.io/tenant=" + id + ",nested.cluster.x-k8s.io/namespace=default " + format)
	return strings.Join([]string{t.run("get pods " + format), copies}, "below:\n")
}
