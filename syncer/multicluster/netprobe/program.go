package netprobe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Command is the first argument by which the syncer's binary becomes the probe.
const Command = "probe-network"

// The probe's exit codes. A Go program that panics has 2.
const (
	exitEnforced    = 0
	exitNoAnswer    = 1
	exitNotEnforced = 3
)

const (
	// rounds gives a CNI time to cover a new pod, which it may at first leave open or closed.
	rounds     = 40
	pause      = 500 * time.Millisecond
	askTimeout = time.Second
)

// Main takes the address and port of a DNS server and a name to ask it for, and returns the exit code.
func Main(args []string) int {
	if len(args) != 2 {
		fmt.Fprintf(os.Stderr, "usage: %s ADDRESS:PORT NAME\n", Command)
		return exitNoAnswer
	}
	return run(func(network string) bool { return answers(network, args[0], args[1]) }, pause)
}

// run expects UDP to be open, and TCP to be closed twice in a row.
func run(answers func(network string) bool, pause time.Duration) int {
	code, closed := exitNoAnswer, 0
	for range rounds {
		// UDP is tried on both sides of TCP, or a server that ends in between would pass.
		switch {
		case !answers("udp"):
			closed = 0
		case answers("tcp"):
			code, closed = exitNotEnforced, 0
		case answers("udp"):
			closed++
		}
		if closed == 2 {
			return exitEnforced
		}
		time.Sleep(pause)
	}
	return code
}

// answers asks for more than a connection, which a mesh's sidecar would grant by itself.
func answers(network, server, name string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, server)
	}}
	_, err := resolver.LookupTXT(ctx, name)
	failure, ok := errors.AsType[*net.DNSError](err)
	return err == nil || ok && failure.IsNotFound
}
