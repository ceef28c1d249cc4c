package inner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// circles does a security group's work between machines: a packet passes only if the two share a circle.
type circles struct {
	mu sync.Mutex
	// of has the circle of each machine's link.
	of map[string]string
}

// set rewrites the hub's rules with a link in a circle, or with none in no circle.
func (c *circles) set(ctx context.Context, link, circle string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == nil {
		c.of = map[string]string{}
	}
	if c.of[link] = circle; circle == "" {
		delete(c.of, link)
	}
	var senders, receivers string
	numbers := slices.Sorted(maps.Values(c.of))
	for link, circle := range c.of {
		mark := slices.Index(numbers, circle) + 1
		senders += fmt.Sprintf("-A CIRCLES -i %s -j MARK --set-mark %d\n", link, mark)
		receivers += fmt.Sprintf("-A CIRCLES -o %s -m mark --mark %d -j RETURN\n", link, mark)
	}
	return restoreRules(ctx, "*filter\n:CIRCLES - [0:0]\n-F FORWARD\n-A FORWARD -i vm+ -o vm+ -j CIRCLES\n"+senders+receivers+"-A CIRCLES -j DROP\nCOMMIT\n")
}
