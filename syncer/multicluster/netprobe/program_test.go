package netprobe

import (
	"io"
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAClosedPortBesideAnOpenOneShowsEnforcement(t *testing.T) {
	for name, c := range map[string]struct {
		// udp and tcp say whether the call with that number is answered.
		udp, tcp func(call int) bool
		want     int
	}{
		"enforced":             {func(int) bool { return true }, func(int) bool { return false }, exitEnforced},
		"not enforced":         {func(int) bool { return true }, func(int) bool { return true }, exitNotEnforced},
		"no network":           {func(int) bool { return false }, func(int) bool { return false }, exitNoAnswer},
		"open at first":        {func(int) bool { return true }, func(n int) bool { return n < 10 }, exitEnforced},
		"closed at first":      {func(n int) bool { return n > 10 }, func(int) bool { return false }, exitEnforced},
		"the server ends":      {func(n int) bool { return n == 1 }, func(int) bool { return false }, exitNoAnswer},
		"one answer gets lost": {func(int) bool { return true }, func(n int) bool { return n != 2 }, exitNotEnforced},
	} {
		calls := 0
		code := run(func(network string) bool {
			calls++
			return network == "udp" && c.udp(calls) || network == "tcp" && c.tcp(calls)
		}, 0)
		NewWithT(t).Expect(code).To(Equal(c.want), name)
	}
}

func TestAConnectionIsNoAnswer(t *testing.T) {
	g := NewWithT(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = listener.Close() }()
	// It answers the first caller that the name does not exist, and hangs up on the others.
	go func() {
		for first := true; ; first = false {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var size [2]byte
			if _, err := io.ReadFull(conn, size[:]); err == nil && first {
				message := make([]byte, size[1])
				_, _ = io.ReadFull(conn, message)
				message[2], message[3] = 0x85, 0x83
				_, _ = conn.Write(append(size[:], message...))
			}
			_ = conn.Close()
		}
	}()
	g.Expect(answers("tcp", listener.Addr().String(), "dns-version.cluster.local.")).To(BeTrue())
	g.Expect(answers("tcp", listener.Addr().String(), "dns-version.cluster.local.")).To(BeFalse())
}
