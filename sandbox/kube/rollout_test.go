package kube

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
)

func TestRolledOut(t *testing.T) {
	for name, test := range map[string]struct {
		observed                int64
		all, updated, available int32
		want                    bool
	}{
		"done":                  {2, 2, 2, 2, true},
		"change not seen yet":   {1, 2, 2, 2, false},
		"old pods still serve":  {2, 2, 1, 2, false},
		"an old pod is left":    {2, 3, 2, 2, false},
		"a new pod is starting": {2, 2, 2, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: appsv1.DeploymentStatus{
				ObservedGeneration: test.observed, Replicas: test.all, UpdatedReplicas: test.updated, AvailableReplicas: test.available,
			}}
			d.Generation = 2
			NewWithT(t).Expect(rolledOut(d)).To(Equal(test.want))
		})
	}
}
