package authorizer

import (
	"net"
	"net/http"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// An API server caches the answers, so only a tenant that makes up requests comes near these.
const (
	reviewsPerSecond = 100
	reviewBurst      = 1000
	maxCallers       = 4096
)

// Handler returns Review, with a rate limit for each caller's address, which is that of one tenant's API server.
func Handler() http.Handler {
	return limited(reviewsPerSecond, reviewBurst)
}

func limited(perSecond rate.Limit, burst int) http.Handler {
	callers := lru.New(maxCallers)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		limiter, known := callers.Get(address)
		if !known {
			limiter = rate.NewLimiter(perSecond, burst)
			callers.Add(address, limiter)
		}
		if !limiter.(*rate.Limiter).Allow() {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many reviews from this address", http.StatusTooManyRequests)
			return
		}
		Review(w, r)
	})
}
