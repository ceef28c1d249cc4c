package loopback

import (
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
)

func TestHalfCloseIsRelayed(t *testing.T) {
	g := NewWithT(t)
	listen := func(listener net.Listener, err error) net.Listener {
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	socket := filepath.Join(t.TempDir(), "s")
	server, upstream, near := listen(Listen()), listen(net.Listen("unix", socket)), listen(Listen())
	go serve(server, func(conn net.Conn) error {
		question, _ := io.ReadAll(conn)
		_, err := io.WriteString(conn, strings.ToUpper(string(question)))
		return err
	})
	go Answer(upstream)
	go Through(socket).Forward(t.Context(), near, server.Addr().String)

	conn, err := net.DialTCP("tcp", nil, near.Addr().(*net.TCPAddr))
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = conn.Close() }()
	g.Expect(io.WriteString(conn, "two\nlines")).To(Equal(9))
	g.Expect(conn.CloseWrite()).To(Succeed())

	g.Expect(io.ReadAll(conn)).To(BeEquivalentTo("TWO\nLINES"))
}

func TestWhichServicesAreForwarded(t *testing.T) {
	for name, test := range map[string]struct {
		component, ip string
		port          int32
		want          bool
	}{
		"an API server":     {"apiserver", "10.112.0.9", 6443, true},
		"its internal port": {"apiserver", "10.112.0.9", 443, false},
		"headless":          {"apiserver", "None", 6443, false},
		"something else":    {"etcd", "10.112.0.9", 6443, false},
	} {
		t.Run(name, func(t *testing.T) {
			_, wanted := target(&corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{keys.Component: test.component}},
				Spec:       corev1.ServiceSpec{ClusterIP: test.ip, Ports: []corev1.ServicePort{{Port: test.port}}},
			})
			NewWithT(t).Expect(wanted).To(Equal(test.want))
		})
	}
}
