package iaas

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Faults are the ways in which the cloud fails. The zero value has none. A share is a probability from 0 to 1.
type Faults struct {
	// Seed seeds the random choice of the calls that fail.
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

	// LaunchRate throttles launches to so many calls a second, after a burst of 5. EC2's is 2.
	LaunchRate float64 `json:"launchRate,omitempty"`
	// NoCapacity lists the offerings that cannot be launched.
	NoCapacity []Shortage `json:"noCapacity,omitempty"`
	// CapacityErrors is the share of the other launches that find no capacity.
	CapacityErrors float64 `json:"capacityErrors,omitempty"`

	// Lag is how long a new instance is missing from listings, and in EC2 its id not found.
	Lag metav1.Duration `json:"lag,omitzero"`
	// GroupLag is the same for a new security group of EC2's.
	GroupLag metav1.Duration `json:"groupLag,omitzero"`
	// Linger is how long a terminated instance stays listed. Absent, it is an hour in EC2. GCE lists none.
	Linger metav1.Duration `json:"linger,omitzero"`
	// PageSize is the most items in one reply, whatever the caller asks for.
	PageSize int `json:"pageSize,omitempty"`

	// IgnoredTerminates is the share of calls to end instances that return OK and do nothing.
	IgnoredTerminates float64 `json:"ignoredTerminates,omitempty"`
	// Protected lists instances that may not be terminated. In EC2 one of them fails its whole batch.
	Protected []string `json:"protected,omitempty"`

	// Unpriced lists the types, or in GCE the series, that have no price, or "*" for all.
	Unpriced []string `json:"unpriced,omitempty"`
	// Denied lists the actions that the caller has no permission for.
	Denied []string `json:"denied,omitempty"`
	// BadCredentials rejects even the right key.
	BadCredentials bool `json:"badCredentials,omitempty"`
}

// Shortage selects offerings. An empty field selects all.
type Shortage struct {
	Type string `json:"type,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Market is on-demand or spot.
	Market string `json:"market,omitempty"`
	// Code is the error's. Absent, it is the cloud's usual one.
	Code string `json:"code,omitempty"`
}

// Injector decides which calls fail. It is not safe for concurrent use.
type Injector struct {
	Faults
	random   *rand.Rand
	launches *rate.Limiter
}

// NewInjector returns an Injector with a newly seeded random sequence.
func NewInjector(faults Faults) Injector {
	i := Injector{faults, rand.New(rand.NewPCG(faults.Seed, 0)), rate.NewLimiter(rate.Inf, 0)}
	if faults.LaunchRate > 0 {
		i.launches = rate.NewLimiter(rate.Limit(faults.LaunchRate), 5)
	}
	return i
}

// Chance is true for that share of calls.
func (i Injector) Chance(share float64) bool { return share > 0 && i.random.Float64() < share }

// Hits is Chance for the faults that Actions confines.
func (i Injector) Hits(action string, share float64) bool {
	return (len(i.Actions) == 0 || slices.Contains(i.Actions, action)) && i.Chance(share)
}

// MayLaunch limits launches to LaunchRate.
func (i Injector) MayLaunch(now time.Time) bool { return i.launches.AllowN(now, 1) }

// CapacityError returns the code of the capacity error that a launch gets, if any. The Code of wanted is the cloud's
// usual one.
func (i Injector) CapacityError(wanted Shortage) string {
	selects := func(want, have string) bool { return want == "" || want == have }
	for _, s := range i.NoCapacity {
		if selects(s.Type, wanted.Type) && selects(s.Zone, wanted.Zone) && selects(s.Market, wanted.Market) {
			return cmp.Or(s.Code, wanted.Code)
		}
	}
	if i.Chance(i.CapacityErrors) {
		return wanted.Code
	}
	return ""
}

// Priced reports whether the type has a price.
func (i Injector) Priced(name string) bool {
	return !slices.Contains(i.Unpriced, "*") && !slices.Contains(i.Unpriced, name)
}
