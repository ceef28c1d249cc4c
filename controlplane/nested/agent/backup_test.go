package agent

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/archive"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/serverconfig"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/workload"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func newKeys(g *WithT) archive.Keys {
	private, err := age.GenerateX25519Identity()
	g.Expect(err).NotTo(HaveOccurred())
	return archive.Keys{Identities: []age.Identity{private}, Recipients: []age.Recipient{private.Recipient()}}
}

func backupTo(path string) workload.Task {
	storage := v1alpha1.BackupStorage{S3: &v1alpha1.S3Storage{}, Encryption: &v1alpha1.ArchiveEncryption{SecretName: "key"}}
	return workload.Task{Action: workload.Backup, Archive: &v1alpha1.Archive{Path: path, Storage: storage}}
}

// found stores kube-system as an API server does, encrypted if there are keys.
func (m *member) found(uid types.UID, keys serverconfig.StorageKeys) {
	namespace := &corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: uid, CreationTimestamp: metav1.NewTime(time.Unix(1000, 0))},
	}
	stored, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), namespace)
	m.Expect(err).NotTo(HaveOccurred())
	if keys != nil {
		var config apiserverv1.EncryptionConfiguration
		text, err := serverconfig.Encryption(keys, []string{"namespaces"})
		m.Expect(yaml.Unmarshal(text, &config), err).To(Succeed())
		box, err := secretbox.NewSecretboxTransformer([32]byte(keys["encryption.key"])).TransformToStorage(m.t.Context(), stored, nil)
		m.Expect(err).NotTo(HaveOccurred())
		stored = append([]byte("k8s:enc:secretbox:v1:"+config.Resources[0].Providers[0].Secretbox.Keys[0].Name+":"), box...)
	}
	m.Expect(m.Put(m.t.Context(), "/registry/namespaces/kube-system", string(stored))).NotTo(BeNil())
}

func TestABackupJudgesTheDataItself(t *testing.T) {
	m, store, storageKeys := newMember(t), t.TempDir(), serverconfig.NewStorageKeys()
	m.start()
	backUp := func(identity string) (Receipt, error) {
		task := backupTo("monday")
		task.Identity = identity
		contents := archive.Contents{Keys: map[string]map[string][]byte{names.StorageKey: storageKeys}}
		return Backup(t.Context(), task, m.Peer, contents, archive.Dir(store), newKeys(m.WithT), t.TempDir())
	}
	m.Expect(backUp("")).Error().To(MatchError(ContainSubstring("etcd is empty")))
	m.found("new", nil)
	m.Expect(backUp("old")).Error().To(MatchError(ContainSubstring("does not hold the data that the syncer knows")))
	m.Expect(os.ReadDir(store)).To(BeEmpty())

	m.found("old", storageKeys)
	want := &v1alpha1.BackupData{Identity: "old", CreatedAt: 1000, Revision: m.put("more")}
	m.Expect(backUp("old")).To(HaveField("Data", want))
	m.Expect(backUp("")).To(HaveField("Data", want))
}

func TestABucketGetsNoKeyInPlainTextUnasked(t *testing.T) {
	m, store, task := newMember(t), t.TempDir(), backupTo("monday")
	m.start()
	m.found("one", nil)
	backUp := func(keys archive.Keys) ([]byte, error) {
		contents := archive.Contents{Keys: map[string]map[string][]byte{"ca": {"tls.key": []byte("the CA's key")}}}
		receipt, err := Backup(t.Context(), task, m.Peer, contents, archive.Dir(store), keys, t.TempDir())
		if err != nil {
			return nil, err
		}
		stored, err := os.ReadFile(filepath.Join(store, "monday"))
		m.Expect(stored, err).To(HaveLen(int(receipt.Size)))
		return stored, nil
	}
	unzip := func(from io.Reader) ([]byte, error) {
		plain, err := gzip.NewReader(from)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	}

	keys := newKeys(m.WithT)
	stored, err := backUp(archive.Keys{Recipients: keys.Recipients})
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(unzip(bytes.NewReader(stored))).Error().To(MatchError(gzip.ErrHeader))
	decrypted, err := age.Decrypt(bytes.NewReader(stored), keys.Identities...)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(unzip(decrypted)).To(ContainSubstring("the CA's key"))

	m.Expect(readKeys(task, t.TempDir())).Error().To(MatchError("the Secret key: it does not exist, or holds no age key"))
	task.Archive.Storage.Encryption = nil
	m.Expect(backUp(archive.Keys{})).Error().To(MatchError(ContainSubstring("encryption.secretName")))

	task.Archive.Storage.Encryption = &v1alpha1.ArchiveEncryption{Disabled: true}
	stored, err = backUp(archive.Keys{})
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(unzip(bytes.NewReader(stored))).To(ContainSubstring("the CA's key"))
}

// The file holds a real snapshot, in plain text as the first release wrote it. It must stay restorable.
func TestFormat1Restores(t *testing.T) {
	m := newMember(t)
	task := workload.Task{Tenant: tenant, ID: "once", Archive: &v1alpha1.Archive{Path: "format-1.tar.gz"}}
	m.Expect(Seed(t.Context(), task, archive.Dir("testdata"), archive.Keys{}, m.volume, t.TempDir())).To(Succeed())
	m.start(closedClusterArgs()...)
	m.Expect(m.get()).To(Equal("released"))
}
