// Package userns runs a process as the root of a user namespace whose ids are all unprivileged on the host.
package userns

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
)

const (
	// rootBase begins the ids that root's sandboxes use. It is just above what systemd and useradd hand out.
	rootBase  = 0x70000000
	rootCount = 1 << 24
	// leastCount covers the ids that images commonly use, up to nobody's.
	leastCount = 65535
)

// Range maps Count ids, from Inside on, to the host's ids from Outside on.
type Range struct{ Inside, Outside, Count int }

// Mapping maps a namespace's users and groups. The first range of each begins with its root.
type Mapping struct{ Users, Groups []Range }

// ForCaller returns the mapping that the calling user may set up. An ordinary user becomes the namespace's root. The
// host's root is never mapped.
func ForCaller() (Mapping, error) {
	if os.Geteuid() == 0 {
		all := []Range{{Inside: 0, Outside: rootBase, Count: rootCount}}
		return Mapping{Users: all, Groups: all}, nil
	}
	caller, err := user.Current()
	if err != nil {
		return Mapping{}, err
	}
	users, err := delegated("/etc/subuid", caller, os.Geteuid())
	if err != nil {
		return Mapping{}, err
	}
	groups, err := delegated("/etc/subgid", caller, os.Getegid())
	return Mapping{Users: users, Groups: groups}, err
}

func delegated(path string, caller *user.User, own int) ([]Range, error) {
	content, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	ranges, ok := parseDelegated(string(content), caller, own)
	if !ok {
		return nil, fmt.Errorf("%s gives %s fewer than %d subordinate ids, and containers need them; "+
			"pick a range that it gives to nobody else and run, for example: "+
			"sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 %[2]s", path, caller.Username, leastCount)
	}
	return ranges, nil
}

func parseDelegated(content string, caller *user.User, own int) (ranges []Range, enough bool) {
	ranges = []Range{{Inside: 0, Outside: own, Count: 1}}
	next := 1
	for line := range strings.Lines(content) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 || (fields[0] != caller.Username && fields[0] != caller.Uid) {
			continue
		}
		start, startErr := strconv.Atoi(fields[1])
		count, countErr := strconv.Atoi(fields[2])
		if startErr != nil || countErr != nil || start <= 0 || count <= 0 || overlaps(ranges, start, count) {
			continue
		}
		ranges = append(ranges, Range{Inside: next, Outside: start, Count: count})
		next += count
	}
	return ranges, next > leastCount
}

// overlaps finds a range that is listed twice, by name and by number, which the kernel would refuse.
func overlaps(ranges []Range, start, count int) bool {
	for _, r := range ranges {
		if start < r.Outside+r.Count && r.Outside < start+count {
			return true
		}
	}
	return false
}

// Root returns the host's ids of the namespace's root.
func (m Mapping) Root() (uid, gid int) {
	return m.Users[0].Outside, m.Groups[0].Outside
}
