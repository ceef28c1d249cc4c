//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

var cloudControl = "http://" + topology.CloudControl.String() + ec2.ControlPath

// cellPod returns a pod that asks for a cell, to be changed and then started.
func (s *space) cellPod(name, image, script string) *corev1.Pod {
	pod := s.pod(name, image, script)
	pod.Annotations = map[string]string{keys.Placement: "cell"}
	return pod
}

// cellOf returns the Cell of a pod that has a VM.
func (s *space) cellOf(pod string) *infrav1.Cell {
	s.THelper()
	inSuper := &corev1.Pod{ObjectMeta: s.copyMeta(pod)}
	s.Eventually(read(s.ctx, super, inSuper)).ShouldNot(BeNil())
	cell := &infrav1.Cell{ObjectMeta: metav1.ObjectMeta{Name: string(inSuper.UID)}}
	s.Eventually(read(s.ctx, super, cell)).Should(HaveField("Status.Instance", Not(BeNil())))
	return cell
}

// vmsOf returns a function for Eventually that lists every VM that the local cloud ever launched for a Cell.
func vmsOf(cell string) func() ([]ec2.Instance, error) {
	return func() (instances []ec2.Instance, err error) {
		response, err := http.Get(cloudControl + "instances")
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		err = json.NewDecoder(response.Body).Decode(&instances)
		return slices.DeleteFunc(instances, func(i ec2.Instance) bool { return i.Tags[keys.Cell] != cell }), err
	}
}

func oneVM(state ec2.State) OmegaMatcher { return ConsistOf(HaveField("State", state)) }

func (s *space) reclaim(cell *infrav1.Cell) {
	s.THelper()
	response, err := http.Post(cloudControl+"instances/"+cell.Status.Instance.ID+"/reclaim?notice=2m", "", nil)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(response.Body.Close()).To(Succeed())
	s.Expect(response.StatusCode).To(Equal(http.StatusNoContent))
}
