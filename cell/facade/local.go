package facade

import (
	"encoding/json"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// local serves a kind that the kubelet writes and that never leaves the cell. It checks for no conflicts, as there is
// one writer.
type local struct {
	*table
	writing *sync.Mutex
	// store, if set, takes the place of put.
	store func(*table, object)
}

func (l local) create(w http.ResponseWriter, r *http.Request) error {
	o, err := readObject(r, l.kind)
	if err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	if _, err := l.get(keyOf(o)); err == nil {
		return apierrors.NewAlreadyExists(l.resource, o.GetName())
	}
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(metav1.Now())
	l.keep(w, http.StatusCreated, o)
	return nil
}

func (l local) update(w http.ResponseWriter, r *http.Request) error {
	return l.rewrite(w, r, func(_ object, body []byte) ([]byte, error) { return body, nil })
}

func (l local) patch(w http.ResponseWriter, r *http.Request) error {
	return l.rewrite(w, r, func(old object, patch []byte) ([]byte, error) {
		original, err := json.Marshal(old)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatch(original, patch, old)
	})
}

func (l local) rewrite(w http.ResponseWriter, r *http.Request, edit func(old object, body []byte) ([]byte, error)) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	old, err := l.get(requestKey(r))
	if err != nil {
		return err
	}
	if body, err = edit(old, body); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	o, err := decode(body, l.kind)
	if err != nil {
		return err
	}
	l.keep(w, http.StatusOK, o)
	return nil
}

func (l local) keep(w http.ResponseWriter, code int, o object) {
	if l.store != nil {
		l.store(l.table, o)
	} else {
		l.put(o)
	}
	reply(w, code, o)
}
