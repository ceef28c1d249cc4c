// Package hosts is the program of the init container that gives a pod its full name in the tenant's domain.
package hosts

import (
	"fmt"
	"os"
	"strings"
)

// Command is the first argument by which the syncer's binary becomes this program.
const Command = "write-hosts"

// Write takes a domain and a path. It copies the kubelet's /etc/hosts there, with the pod's name in that domain.
func Write(args []string) error {
	if len(args) != 2 {
		return fmt.Errorf("usage: %s DOMAIN PATH", Command)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	kubelets, err := os.ReadFile("/etc/hosts")
	if err != nil {
		return err
	}
	return os.WriteFile(args[1], []byte(qualify(string(kubelets), hostname, args[0])), 0o644)
}

// qualify puts the full name first on the pod's own lines, where resolvers take it as the canonical one.
func qualify(hosts, hostname, domain string) string {
	own, aliases, hasAliases := strings.Cut(hosts, "\n\n")
	lines := strings.Split(own, "\n")
	for i, line := range lines {
		if address, name, _ := strings.Cut(line, "\t"); name == hostname && address != "127.0.0.1" {
			lines[i] = address + "\t" + hostname + "." + domain + "\t" + hostname
		}
	}
	if hasAliases {
		lines = append(lines, "", aliases)
	}
	return strings.Join(lines, "\n")
}
