package vnagent_test

import (
	"bufio"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
)

func TestLogParametersReachTheKubelet(t *testing.T) {
	for asked, arrived := range map[string]string{
		"": "",
		"previous=true&tailLines=3&timestamps=true": "previous=true&tailLines=3&timestamps=true",
		"limitBytes=500&sinceSeconds=60":            "limitBytes=500&sinceSeconds=60",
		"sinceTime=2030-01-02T03%3A04%3A05Z":        "sinceTime=2030-01-02T03%3A04%3A05Z",
		"stream=All&container=broken&unknown=1":     "",
	} {
		t.Run(asked, func(t *testing.T) {
			g := NewWithT(t)
			want := answer{Code: http.StatusOK, Body: alpha.Namespace("shop") + "/web/app?" + arrived + "\n"}
			g.Expect(alpha.get(g, webLog+"?"+asked)).To(Equal(want))
		})
	}
}

func TestAFollowedLogComesLineByLineAndEndsWithItsReader(t *testing.T) {
	g := NewWithT(t)
	response := alpha.open(g, http.MethodGet, webLog+"?follow=true", nil)
	lines := bufio.NewReader(response.Body)
	g.Expect(lines.ReadString('\n')).To(HaveSuffix("?follow=true\n"))
	for _, line := range []string{"one", "two"} {
		kubelet.nextLine <- line
		g.Expect(lines.ReadString('\n')).To(Equal(line + "\n"))
	}
	g.Expect(response.Body.Close()).To(Succeed())
	g.Eventually(kubelet.hungUp).Should(Receive())
}

func TestLogErrorsAreInTenantNames(t *testing.T) {
	g := NewWithT(t)
	got := alpha.get(g, "/containerLogs/shop/web/broken")
	g.Expect(got.Code).To(Equal(http.StatusBadRequest))
	g.Expect(got.Body).To(HavePrefix("no container is running in shop/web"))

	got = alpha.get(g, webLog+"?tailLines=-1")
	g.Expect(got.Code).To(Equal(http.StatusUnprocessableEntity))
	g.Expect(got.Body).To(ContainSubstring("tailLines"))
}
