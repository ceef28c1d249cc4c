package cloud

import "context"

// CustomSizer is a Cloud that offers custom machine types.
type CustomSizer interface {
	// CustomOfferings returns the smallest custom types that meet the requirements. Offerings returns none of them.
	CustomOfferings(ctx context.Context, need Requirements) ([]Offering, error)
}

// Requirements are a machine's minimum size, or the name of its type.
type Requirements struct {
	Type string
	// Memory is the nominal size in bytes.
	CPUs, Memory int64
}

// Candidates returns the cloud's offerings, and its custom types for the requirements. Callers must not change the
// result.
func Candidates(ctx context.Context, cloud Cloud, need Requirements) ([]Offering, error) {
	offerings, err := cloud.Offerings(ctx)
	sizer, ok := cloud.(CustomSizer)
	if err != nil || !ok {
		return offerings, err
	}
	custom, err := sizer.CustomOfferings(ctx, need)
	return append(custom, offerings...), err
}
