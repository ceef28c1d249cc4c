//go:build e2e && linux

package sandbox_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

const claimUser = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 4321}
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  containers:
  - {name: main, image: "` + busybox + `", command: [sh, -c, %q], volumeMounts: [{name: data, mountPath: /data}]}
`

func TestAClaimKeepsItsBytesUntilDeleted(t *testing.T) {
	g := up(t)
	apply(g, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	apply(g, claimUser, "writer", "echo precious > /data/file && echo written")
	g.Expect(logOf(g, "writer")).To(Equal("written"))
	node, err := field("pod/writer", ".spec.nodeName")()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(kubectl("delete", "pod", "writer")).To(ContainSubstring("deleted"))

	apply(g, claimUser, "reader", "cat /data/file")
	g.Expect(logOf(g, "reader")).To(Equal("precious"))
	volume, err := field("pvc/data", ".spec.volumeName")()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(field("pv/"+volume, ".spec.nodeAffinity..values[*]")()).To(Equal(node))
	g.Expect(dir.Inside("volumes", volume)).To(BeADirectory())

	g.Expect(kubectl("delete", "pod/reader", "pvc/data")).To(ContainSubstring("deleted"))
	g.Eventually(kubectl).WithArguments("get", "pv", volume, "--ignore-not-found").Should(BeEmpty())
	g.Expect(dir.Inside("volumes", volume)).NotTo(BeAnExistingFile())
}
