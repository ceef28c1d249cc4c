//go:build e2e && long

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

// startBucket runs SeaweedFS with TLS, and returns a client, the storage in YAML and the archives' key.
func startBucket(t *testing.T, namespace string) (*minio.Client, string, age.Identity) {
	g := NewWithT(t)
	ca, cert, key := hubCertificate(t)
	users := saved(t, []byte(`{"identities": [{"name": "test", "credentials": [{"accessKey": "id", "secretKey": "secret"}], "actions": ["Admin", "Read", "Write", "List"]}]}`))
	serve(t, "8333", "weed", "server", "-dir=.", "-ip="+hub, "-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.telemetry=false",
		"-s3", "-s3.config="+users, "-s3.cert.file="+cert, "-s3.key.file="+key)
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca.Cert}})
	g.Expect(err).NotTo(HaveOccurred())
	s3, err := minio.New(hub+":8333", &minio.Options{Creds: credentials.NewStaticV4("id", "secret", ""), Secure: true, Transport: transport})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(func() error { return s3.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}) }).Should(Succeed())
	for name, password := range map[string]string{"s3": "secret\n", "wrong": "guess"} {
		g.Expect(super.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			StringData: map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": password, "ca.crt": string(ca.Cert)},
		})).To(Succeed())
	}
	private, err := age.GenerateX25519Identity()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "key"}, StringData: map[string]string{"key.txt": private.String() + "\r\n"},
	})).To(Succeed())
	return s3, fmt.Sprintf(`{s3: {endpoint: "https://%s:8333", bucket: backups, prefix: tenants, secretName: s3}, encryption: {secretName: key}}`, hub), private
}

func TestLongBackupsInS3(t *testing.T) {
	namespace := superNamespace(t)
	s3, storage, key := startBucket(t, namespace)
	p := newPlane(t, namespace, "shop", "{etcd: {replicas: 3}, lifetime: {volumes: Retain}, backup: {storage: "+storage+"}}")
	s := p.lastingSpace("work")
	volume := s.keep("db", "bytes")
	s.create(&corev1.Secret{ObjectMeta: s.named("password"), StringData: map[string]string{"word": "hidden-at-rest"}},
		&corev1.ConfigMap{ObjectMeta: s.named("notice"), Data: map[string]string{"word": "plain-at-rest"}},
		&corev1.Service{ObjectMeta: s.named("web"), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 8080}}}})
	web := s.pod("web", busybox, "echo $HOSTNAME > /scratch/index.html; httpd -p 8080 -h /scratch")
	web.Labels = map[string]string{"app": "web"}
	s.start(web)
	p.nested("backup", "--name=monday", "--wait")
	backup := &controlplanev1.NestedBackup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "monday"}}
	p.Expect(read(p.ctx, super, backup)()).To(HaveField("Status.TenantID", p.mapping.ID))
	works := func(s *space) {
		s.THelper()
		s.Eventually(read(s.ctx, s, &corev1.Secret{ObjectMeta: s.named("password")})).Should(HaveField("Data", HaveKeyWithValue("word", []byte("hidden-at-rest"))))
		s.Eventually(s.sh("web", "timeout 3 wget -qO- web.work.svc.cluster.local:8080")).Should(Equal("web\n"))
	}

	t.Log("The archive is encrypted, and so are Secrets in etcd")
	object, err := s3.GetObject(p.ctx, "backups", "tenants/"+backup.Status.Archive.Path, minio.GetObjectOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	whole, err := io.ReadAll(object)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(archive.Read(bytes.NewReader(whole), "", io.Discard)).Error().To(MatchError(ContainSubstring("it is encrypted")))
	var snapshot bytes.Buffer
	p.Expect(archive.Read(bytes.NewReader(whole), backup.Status.Archive.SHA256, &snapshot, key)).To(HaveField("Keys", HaveLen(5)))
	p.Expect([]bool{bytes.Contains(snapshot.Bytes(), []byte("plain-at-rest")), bytes.Contains(snapshot.Bytes(), []byte("hidden-at-rest"))}).To(Equal([]bool{true, false}))

	t.Log("A copy runs beside the original tenant, with its own keys and none of its volumes")
	p.Expect(p.admin("nested", "restore", "rehearsal", "--from=monday", "--copy", "--wait")).To(ContainSubstring("created"))
	twin := awaitPlane(t, namespace, "rehearsal")
	p.Expect(twin.config.CAData).NotTo(Equal(p.config.CAData))
	works(twin.space("work"))
	p.Eventually(read(p.ctx, twin, &corev1.PersistentVolumeClaim{ObjectMeta: s.named("scratch-db-0")})).Should(HaveField("Status.Phase", corev1.ClaimLost))
	works(s)
	twin.change("{backup: {storage: %s}}", strings.Replace(storage, "secretName: s3", "secretName: wrong", 1))
	_, err = twin.admin("nested", "backup", "rehearsal", "--wait")
	p.Expect(err).To(MatchError(ContainSubstring("the bucket backups")))

	t.Log("A schedule keeps its newest backups")
	twin.change("{backup: {storage: %s, schedule: '@every 5s', keep: 1}}", storage)
	seen := map[string]bool{}
	archives := func() (now []string) {
		for object := range s3.ListObjects(p.ctx, "backups", minio.ListObjectsOptions{Prefix: "tenants/" + namespace + "/rehearsal/"}) {
			seen[object.Key], now = true, append(now, object.Key)
		}
		return now
	}
	p.Eventually(func() int { archives(); return len(seen) }).Should(BeNumerically(">=", 3))
	twin.change("{backup: {schedule: '0 0 1 1 *'}}")
	p.Eventually(archives).Should(HaveLen(1))
	twin.nested("backup", "--name=foreign", "--wait")
	twin.nested("delete", "--purge", "--wait")

	t.Log("A cut archive and another tenant's are refused")
	pods, err := p.admin("get", "pods", "-l", keys.Component+" in (etcd, apiserver)", "-o", "jsonpath={.items[*].metadata.uid}")
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(s3.PutObject(p.ctx, "backups", "tenants/cut", bytes.NewReader(whole[:len(whole)/2]), int64(len(whole)/2), minio.PutObjectOptions{})).NotTo(BeZero())
	p.change("{restore: {archive: {path: cut, storage: %s}}}", storage)
	p.await(haveCondition("Ready", "False", HaveField("Reason", controlplanev1.RestoreRefusedReason), HaveField("Message", ContainSubstring("cut short"))))
	_, err = p.admin("nested", "restore", "shop", "--from=foreign", "--in-place", "--wait")
	p.Expect(err).To(MatchError(ContainSubstring("a backup of another tenant")))
	p.Expect(p.admin("get", "pods", "-l", keys.Component+" in (etcd, apiserver)", "-o", "jsonpath={.items[*].metadata.uid}")).To(Equal(pods))

	t.Log("Three members are restored in place")
	s.create(&corev1.ConfigMap{ObjectMeta: s.named("later")})
	p.nested("restore", "--from=monday", "--in-place", "--wait")
	p.settle(haveVoters(3))
	p.Expect(p.kubectl(p.ctx, "get", "configmaps", "-n", "work", "-o", "name")).To(And(ContainSubstring("notice"), Not(ContainSubstring("later"))))
	works(s)

	t.Log("With etcd's claims and the keys retained, a deleted tenant comes back with no backup")
	p.nested("delete", "--wait")
	p.nested("undelete", "--wait")
	p.settle(haveVoters(3))
	ca := p.config.CAData
	p.reopen()
	works(p.space("work"))
	p.Eventually(p.space("work").kept("db")).Should(Equal("bytes\n"))

	t.Log("It comes back from the bucket, with its volumes and its settings")
	p.nested("delete", "--wait")
	retained := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volume}}
	p.Eventually(read(p.ctx, super, retained)).Should(HaveField("Status.Phase", corev1.VolumeReleased))
	p.nested("restore", "--from=monday", "--wait")
	p.reopen()
	p.Expect(p.config.CAData).To(Equal(ca))
	p.settle(haveVoters(3), HaveField("Spec.Lifetime.Volumes", controlplanev1.RetainPolicy), HaveField("Spec.Backup", Not(BeNil())))
	works(p.space("work"))
	p.Eventually(p.space("work").kept("db")).Should(Equal("bytes\n"))
	p.Eventually(read(p.ctx, super, retained)).Should(HaveField("Spec.PersistentVolumeReclaimPolicy", corev1.PersistentVolumeReclaimDelete))
}
