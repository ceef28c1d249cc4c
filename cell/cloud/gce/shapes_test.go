package gce_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node/sizing"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellrequest"
	local "github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
)

// keepsTheRules states Google's rules for custom shapes apart from the code under test.
func keepsTheRules(prefix string, cpus, memory int64) bool {
	between := func(least, most int64) bool { return memory%256 == 0 && memory >= least*cpus && memory <= most*cpus }
	switch prefix {
	case "e2-":
		return cpus%2 == 0 && cpus <= 32 && between(512, 8192) && memory <= 131072
	case "":
		return (cpus == 1 || cpus%2 == 0) && cpus <= 96 && between(922, 6656)
	}
	return cpus%2 == 0 && (cpus <= 32 || cpus%4 == 0) && cpus <= 80 && between(512, 8192)
}

// least searches every shape for the first that a pod fits in.
func least(prefix string, pod cellrequest.Request) string {
	for cpus := max(1, (pod.MilliCPU+999)/1000); cpus <= 100; cpus++ {
		for memory := int64(256); memory <= 8192*cpus; memory += 256 {
			if memory<<20/1000*925-256<<20 >= pod.Memory && keepsTheRules(prefix, cpus, memory) {
				return fmt.Sprintf("%scustom-%d-%d", prefix, cpus, memory)
			}
		}
	}
	return ""
}

func TestACustomShapeIsValidFitsAndIsTheLeastThatDoes(t *testing.T) {
	p := newProject(t)
	api, random := p.open(), rand.New(rand.NewPCG(1, 2))
	for n := range 600 {
		// Half the pods are small, as most are.
		scale := int64(1 + n%2*15)
		pod := cellrequest.Request{MilliCPU: random.Int64N(7000 * scale), Memory: random.Int64N(44 << 30 * scale)}
		want, got := map[string]bool{}, map[string]bool{}
		for _, prefix := range []string{"e2-", "", "n2-"} {
			want[least(prefix, pod)] = true
		}
		delete(want, "")
		custom, err := api.(cloud.CustomSizer).CustomOfferings(p.ctx, sizing.Requirements(pod))
		p.Expect(err).NotTo(HaveOccurred())
		choices, _ := sizing.Choices(pod, &p.settings.Class.Spec, custom)
		for _, o := range choices {
			got[o.Type] = true
		}
		p.Expect(got).To(Equal(want), "for %s", pod)
		if len(choices) > 0 && n%50 < 2 {
			p.Expect(api.Launch(p.ctx, launchOf(choices[len(choices)-1].Type, infrav1.OnDemand))).Error().NotTo(HaveOccurred())
		}
	}
}

func TestACustomShapeIsChosenOnlyWhereItIsCheaperOrNamed(t *testing.T) {
	p := newProject(t)
	api := p.open()
	for want, pod := range map[string]cellrequest.Request{
		"e2-micro":            {},
		"e2-standard-4":       {MilliCPU: 4000, Memory: 14 << 30},
		"e2-custom-4-2560":    {MilliCPU: 4000, Memory: 2 << 30},
		"e2-custom-6-23040":   {MilliCPU: 5000, Memory: 21000 << 20},
		"n1-standard-1.t4-2":  {GPUs: 2},
		"custom-1-1024":       {Type: "custom-1-1024"},
		"no e2-custom-3-4096": {Type: "e2-custom-3-4096"},
	} {
		offerings, err := cloud.Candidates(p.ctx, api, sizing.Requirements(pod))
		p.Expect(err).NotTo(HaveOccurred())
		choices, err := sizing.Choices(pod, &p.settings.Class.Spec, offerings)
		if strings.HasPrefix(want, "no ") {
			p.Expect(err).To(MatchError(ContainSubstring(pod.Type)))
		} else {
			p.Expect(choices[0]).To(And(HaveField("Type", want), HaveField("Zone", local.ZoneA)))
		}
	}
}
