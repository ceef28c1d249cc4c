package facade

import (
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// gate holds requests until it is opened. It does not close again.
type gate struct {
	opened <-chan struct{}
	open   func()
}

func newGate() gate {
	opened := make(chan struct{})
	return gate{opened: opened, open: sync.OnceFunc(func() { close(opened) })}
}

func (g gate) before(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		select {
		case <-g.opened:
		case <-r.Context().Done():
		}
		select {
		case <-g.opened:
			return next(w, r)
		default:
			return apierrors.NewServiceUnavailable("the cell is starting")
		}
	}
}
