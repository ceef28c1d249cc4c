package archive

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/gomega"
)

var sample = Contents{
	Manifest: Manifest{Format: 1, Namespace: "team", Cluster: "demo", TenantID: "tenant-id", Version: "v1.34.3", CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)},
	Keys:     map[string]map[string][]byte{"ca": {"tls.crt": []byte("certificate"), "tls.key": []byte("key")}},
}

func withDigest(data string) []byte {
	sum := sha256.Sum256([]byte(data))
	return append([]byte(data), sum[:]...)
}

func pack(t *testing.T, snapshot []byte) []byte {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "snapshot")
	g.Expect(os.WriteFile(path, snapshot, 0o600)).To(Succeed())
	file, err := os.Open(path)
	g.Expect(err).NotTo(HaveOccurred())
	var packed bytes.Buffer
	g.Expect(errors.Join(Write(&packed, sample, file), file.Close())).To(Succeed())
	return packed.Bytes()
}

// edited changes the tar file inside, and compresses it again.
func edited(g *WithT, packed []byte, from, to string) []byte {
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	g.Expect(err).NotTo(HaveOccurred())
	plain, err := io.ReadAll(zipped)
	g.Expect(string(plain), err).To(ContainSubstring(from))
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err = writer.Write(bytes.Replace(plain, []byte(from), []byte(to), 1))
	g.Expect(errors.Join(err, writer.Close())).To(Succeed())
	return out.Bytes()
}

// The file was made with tar and sha256sum from the format's description. It must stay readable.
func TestFormat1(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/format-1.tar.gz")
	g.Expect(err).NotTo(HaveOccurred())
	for _, packed := range [][]byte{stored, pack(t, withDigest("database"))} {
		var snapshot bytes.Buffer
		g.Expect(Read(bytes.NewReader(packed), "", &snapshot)).To(And(
			HaveField("Manifest", sample.Manifest), HaveField("Keys", sample.Keys), HaveField("SHA256", fmt.Sprintf("%x", sha256.Sum256(packed)))))
		g.Expect(snapshot.Bytes()).To(Equal(withDigest("database")))
	}
}

func TestACutAnywhereIsRefused(t *testing.T) {
	g, packed := NewWithT(t), pack(t, withDigest("database"))
	for length := range packed {
		g.Expect(Read(bytes.NewReader(packed[:length]), "", io.Discard)).Error().To(MatchError(ErrUnusable), "at %d of %d", length, len(packed))
	}
}

func TestWhatIsNotAWholeBackupIsRefused(t *testing.T) {
	g, packed := NewWithT(t), pack(t, withDigest("database"))
	for why, content := range map[string][]byte{
		"not a backup":         withDigest("a bare snapshot of etcd"),
		"not a whole snapshot": pack(t, []byte(strings.Repeat("no digest follows", 9))),
		"checksums":            edited(g, packed, "certificate", "certifiKate"),
		"its format is 2":      edited(g, packed, `"format": 1`, `"format": 2`),
	} {
		g.Expect(Read(bytes.NewReader(content), "", io.Discard)).Error().To(And(MatchError(ErrUnusable), MatchError(ContainSubstring(why))))
	}
	g.Expect(Read(bytes.NewReader(packed), strings.Repeat("0", 64), io.Discard)).Error().To(MatchError(ContainSubstring("its SHA-256 is")))
}

func TestABrokenConnectionIsNotTheArchivesFault(t *testing.T) {
	broken := io.MultiReader(bytes.NewReader(pack(t, withDigest("database"))[:100]), iotest.ErrReader(io.ErrUnexpectedEOF))
	NewWithT(t).Expect(Read(broken, "", io.Discard)).Error().To(And(MatchError(io.ErrUnexpectedEOF), Not(MatchError(ErrUnusable))))
}

func TestADirectoryHoldsOnlyWholeArchives(t *testing.T) {
	g, ctx, store := NewWithT(t), t.Context(), Dir(t.TempDir())
	g.Expect(store.Put(ctx, "a/b", iotest.ErrReader(io.ErrClosedPipe), 1)).NotTo(Succeed())
	g.Expect(store.Get(ctx, "a/b")).Error().To(MatchError(ErrUnusable))
	g.Expect(store.Put(ctx, "a/b", strings.NewReader("whole"), 5)).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(string(store), "a/b"))).To(BeEquivalentTo("whole"))
	g.Expect(errors.Join(store.Delete(ctx, "a/b"), store.Delete(ctx, "a/b"))).To(Succeed())
	g.Expect(os.ReadDir(filepath.Join(string(store), "a"))).To(BeEmpty())
}
