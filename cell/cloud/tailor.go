package cloud

import "context"

// Tailor is a Cloud that also makes machines to measure.
type Tailor interface {
	// Tailored returns the least such machines that meet the need. Offerings has none of them.
	Tailored(ctx context.Context, need Need) ([]Offering, error)
}

// Need is the least that a machine must have, or the name that it must have.
type Need struct {
	Type string
	// Memory is the nominal size in bytes.
	CPUs, Memory int64
}

// Candidates returns the cloud's offerings, and what it would make for the need. Callers must not change the result.
func Candidates(ctx context.Context, cloud Cloud, need Need) ([]Offering, error) {
	offerings, err := cloud.Offerings(ctx)
	tailor, ok := cloud.(Tailor)
	if err != nil || !ok {
		return offerings, err
	}
	tailored, err := tailor.Tailored(ctx, need)
	return append(tailored, offerings...), err
}
