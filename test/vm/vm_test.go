//go:build e2e && linux

// Package vm boots a cell's real user data and bundle in a guest that has cloud-init, systemd and cgroups.
package vm

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/images"
)

// cloudInit takes the pod's address, as many images on EC2 do, and kills the agent on cue.
const cloudInit = `#cloud-config
locale: false
write_files:
- path: /root/crash
  permissions: "0755"
  content: |
    #!/bin/sh
    until [ "$(curl -s http://` + webHost + `/cue)" = true ]; do sleep 10; done
    systemctl kill --kill-whom=main --signal=KILL nested-cell.service
runcmd:
- nic=$(basename /sys/class/net/en*); ip address add ` + podIP + `/24 dev $nic; resolvectl dns $nic ` + resolver + `
# This stands for the VPC, which sends the VM the packets for its second address.
- echo 1 >/proc/sys/net/ipv4/conf/$nic/proxy_arp
- systemd-run /root/crash
`

const lookAround = `httpd -p 8080; cat /etc/resolv.conf
for host in ` + webHost + ` ` + metadataHost + `; do
	if printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 10 $host 80 | grep -q HTTP; then echo reached $host; else echo missed $host; fi
done
while echo tick; do sleep 2; done`

func newPod() *corev1.Pod {
	container := func(name, script string) corev1.Container {
		return corev1.Container{Name: name, Image: images.Busybox, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"sh", "-c", script}}
	}
	// The hog takes less than the guest has, so only its limit can end it.
	hog, main := container("hog", "exec dd if=/dev/zero of=/dev/null bs=100M count=1"), container("main", lookAround)
	hog.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	main.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	main.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
		PeriodSeconds: 5, TimeoutSeconds: 30, SuccessThreshold: 1, FailureThreshold: 3,
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod", UID: "uid"},
		Spec: corev1.PodSpec{
			NodeName: "cells", Containers: []corev1.Container{hog, main},
			RestartPolicy: corev1.RestartPolicyNever, DNSPolicy: corev1.DNSDefault, EnableServiceLinks: ptr.To(false),
			SecurityContext: &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		},
	}
}

func TestAStockImageBecomesACell(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(20 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(2 * time.Second)
	w := start(t, newPod(), cloudInit)
	status := func(name string) func() corev1.ContainerStatus {
		return func() corev1.ContainerStatus {
			all := w.State().Pod.Status.ContainerStatuses
			if i := slices.IndexFunc(all, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
				return all[i]
			}
			return corev1.ContainerStatus{}
		}
	}
	log := func() (string, error) {
		return w.call(http.MethodGet, link.KubeletPath+"/containerLogs/default/pod/main", nil)
	}

	t.Log("The memory limit is enforced")
	g.Eventually(status("hog")).Should(HaveField("State.Terminated", Not(BeNil())))
	g.Expect(status("hog")().State.Terminated.Reason).To(Equal("OOMKilled"))

	t.Log("The pod has its address and the VM's resolver, and reaches all but the metadata service")
	g.Eventually(status("main")).Should(HaveField("Ready", true))
	g.Expect(w.State().Pod.Status.PodIP).To(Equal(podIP))
	g.Eventually(log).Should(ContainSubstring("tick"))
	g.Expect(log()).To(And(ContainSubstring("nameserver "+resolver), ContainSubstring("reached "+webHost), ContainSubstring("missed "+metadataHost)))
	g.Expect(w.call(http.MethodGet, link.KubeletPath+"/stats/summary", nil)).To(MatchRegexp(`"name":\s*"main"`))

	t.Log("The containers outlive the agent")
	before, links := status("main")(), w.State().Links
	w.cue.Store(true)
	g.Eventually(w.State).Should(HaveField("Links", BeNumerically(">", links)))
	g.Eventually(log).Should(ContainSubstring("tick"))
	then, err := log()
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(log).Should(WithTransform(ticks, BeNumerically(">", ticks(then)+5)))
	g.Expect(status("main")()).To(And(HaveField("ContainerID", before.ContainerID), HaveField("State.Running", Not(BeNil()))))

	g.Expect(w.State().Reports).To(HaveEach(link.Report{ReclaimTime: reclaimTime}), "the notice is passed on, and no request was denied")
	g.Expect(w.State().Reasons).NotTo(ContainElement(HavePrefix("Cell")))
}

func ticks(log string) int { return strings.Count(log, "tick") }
