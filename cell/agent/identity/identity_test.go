package identity

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAHolderOfTheSameFileIsLetIn(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	keep := func(file string) *tls.Config {
		identity, err := LoadOrCreate(filepath.Join(dir, file), "cell")
		g.Expect(err).NotTo(HaveOccurred())
		return identity.Mutual()
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.Config.ErrorLog = keep("a"), log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	call := func(certificates []tls.Certificate) error {
		config := keep("a")
		config.Certificates = certificates
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get(server.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	g.Expect(call(keep("a").Certificates)).To(Succeed())
	g.Expect(call(keep("b").Certificates)).NotTo(Succeed())
	g.Expect(call(nil)).NotTo(Succeed())
}
