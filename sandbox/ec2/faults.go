package ec2

import (
	"math/rand/v2"
	"slices"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Faults are the ways in which the cloud fails. The zero value has none. A share is a probability from 0 to 1.
type Faults struct {
	// Seed fixes the sequence of chances.
	Seed uint64 `json:"seed,omitempty"`

	// Actions confines Throttle, ServerErrors, LostReplies and SlowCalls. Absent, they hit every action.
	Actions []string `json:"actions,omitempty"`
	// Throttle is the share of calls that are turned away as too many.
	Throttle float64 `json:"throttle,omitempty"`
	// ServerErrors is the share of calls that take effect and are answered with an internal error.
	ServerErrors float64 `json:"serverErrors,omitempty"`
	// LostReplies is the share of calls that take effect and have their connection cut.
	LostReplies float64 `json:"lostReplies,omitempty"`
	// SlowCalls is the share of calls that wait for Delay. They take effect then, even if the caller has left.
	SlowCalls float64         `json:"slowCalls,omitempty"`
	Delay     metav1.Duration `json:"delay,omitzero"`

	// LaunchRate throttles RunInstances to so many calls a second, after a burst of 5. EC2's is 2.
	LaunchRate float64 `json:"launchRate,omitempty"`
	// NoCapacity lists the offerings that cannot be launched.
	NoCapacity []Shortage `json:"noCapacity,omitempty"`
	// CapacityErrors is the share of the other launches that find no capacity.
	CapacityErrors float64 `json:"capacityErrors,omitempty"`

	// Lag is how long a new instance is missing from listings, and its id not found.
	Lag metav1.Duration `json:"lag,omitzero"`
	// GroupLag is the same for a new security group.
	GroupLag metav1.Duration `json:"groupLag,omitzero"`
	// Linger is how long a terminated instance stays listed. Absent, it is an hour, as in EC2.
	Linger metav1.Duration `json:"linger,omitzero"`
	// PageSize is the most items in one reply, whatever the caller asks for.
	PageSize int `json:"pageSize,omitempty"`

	// IgnoredTerminates is the share of TerminateInstances calls that return OK and do nothing.
	IgnoredTerminates float64 `json:"ignoredTerminates,omitempty"`
	// Protected lists instances that may not be terminated. Like an unknown id, one of them fails its whole batch.
	Protected []string `json:"protected,omitempty"`

	// Unpriced lists the types that have no price in either market, or "*" for all.
	Unpriced []string `json:"unpriced,omitempty"`
	// Denied lists the actions that the caller has no permission for.
	Denied []string `json:"denied,omitempty"`
	// BadCredentials rejects even the right access key.
	BadCredentials bool `json:"badCredentials,omitempty"`
}

// Shortage selects offerings. An empty field selects all.
type Shortage struct {
	Type string `json:"type,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Market is on-demand or spot.
	Market string `json:"market,omitempty"`
	// Code is the error's. Absent, it is InsufficientInstanceCapacity.
	Code string `json:"code,omitempty"`
}

// SetFaults replaces the faults, and restarts the sequence of chances.
func (c *Cloud) SetFaults(faults Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
	c.random = rand.New(rand.NewPCG(faults.Seed, 0))
	c.launches = rate.NewLimiter(rate.Inf, 0)
	if faults.LaunchRate > 0 {
		c.launches = rate.NewLimiter(rate.Limit(faults.LaunchRate), 5)
	}
}

// Faults returns the faults in force.
func (c *Cloud) Faults() Faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults
}

func (c *Cloud) chance(share float64) bool { return share > 0 && c.random.Float64() < share }

func (c *Cloud) hits(action string, share float64) bool {
	return (len(c.faults.Actions) == 0 || slices.Contains(c.faults.Actions, action)) && c.chance(share)
}

// shortage returns the code of the capacity error that a launch meets, if any.
func (c *Cloud) shortage(i *instance) string {
	selects := func(want, have string) bool { return want == "" || want == have }
	for _, s := range c.faults.NoCapacity {
		if selects(s.Type, i.Type) && selects(s.Zone, i.Zone) && selects(s.Market, i.Market) {
			if s.Code != "" {
				return s.Code
			}
			return noCapacity
		}
	}
	if c.chance(c.faults.CapacityErrors) {
		return noCapacity
	}
	return ""
}

func (c *Cloud) priced(t Type) bool {
	return !slices.Contains(c.faults.Unpriced, "*") && !slices.Contains(c.faults.Unpriced, t.Name)
}
