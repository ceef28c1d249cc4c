package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

// It changes the tar file, as hardly any change to the compressed one gets past gzip's own checksum.
func FuzzAnArchiveIsWholeOrRefused(f *testing.F) {
	g := NewWithT(f)
	stored, err := os.ReadFile("testdata/format-1.tar.gz")
	g.Expect(err).NotTo(HaveOccurred())
	zipped, err := gzip.NewReader(bytes.NewReader(stored))
	g.Expect(err).NotTo(HaveOccurred())
	plain, err := io.ReadAll(zipped)
	g.Expect(err).NotTo(HaveOccurred())
	f.Add(plain)
	f.Fuzz(func(t *testing.T, plain []byte) {
		g := NewWithT(t)
		var packed, snapshot bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, err := writer.Write(plain)
		g.Expect(errors.Join(err, writer.Close())).To(Succeed())
		if contents, err := Read(&packed, "", &snapshot); err != nil {
			g.Expect(err).To(MatchError(ErrUnusable))
		} else {
			g.Expect(contents.Keys).To(Equal(sample.Keys))
			g.Expect(snapshot.Bytes()).To(Equal(withDigest("database")))
		}
	})
}
