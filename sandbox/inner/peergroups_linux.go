package inner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// peerGroups enforces security groups between machines: a packet passes only if both are in the same peer group.
type peerGroups struct {
	mu sync.Mutex
	// of holds the peer group of each machine's link.
	of map[string]string
}

// set puts a link in a peer group, or with "" in none, and rewrites the hub's rules.
func (c *peerGroups) set(ctx context.Context, link, group string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == nil {
		c.of = map[string]string{}
	}
	c.of[link] = group
	if group == "" {
		delete(c.of, link)
	}
	var senders, receivers string
	numbers := slices.Sorted(maps.Values(c.of))
	for link, group := range c.of {
		mark := slices.Index(numbers, group) + 1
		senders += fmt.Sprintf("-A PEERS -i %s -j MARK --set-mark %d\n", link, mark)
		receivers += fmt.Sprintf("-A PEERS -o %s -m mark --mark %d -j RETURN\n", link, mark)
	}
	return restoreRules(ctx, "*filter\n:PEERS - [0:0]\n-F FORWARD\n-A FORWARD -i vm+ -o vm+ -j PEERS\n"+senders+receivers+"-A PEERS -j DROP\nCOMMIT\n")
}
