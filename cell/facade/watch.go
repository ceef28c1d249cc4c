package facade

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Object runtime.Object  `json:"object"`
}

func (t *table) serveWatch(w http.ResponseWriter, r *http.Request, q query) error {
	events, version, err := t.initialEvents(q)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if seconds := ptr.Deref(q.TimeoutSeconds, 0); seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	// A write fails only when the client has gone, which also ends the context.
	out := json.NewEncoder(w)
	for _, event := range events {
		_ = out.Encode(event)
	}
	for {
		changes, more, err := t.since(version)
		if err != nil {
			_ = out.Encode(watchEvent{watch.Error, statusOf(err)})
			return nil
		}
		for _, c := range changes {
			version = c.version
			if event, seen := q.eventFor(c); seen {
				_ = out.Encode(event)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-more:
		case <-ctx.Done():
			return nil
		}
	}
}

// initialEvents returns the events that a watch begins with, and the version from which it continues.
func (t *table) initialEvents(q query) (events []watchEvent, version int, err error) {
	streamed := ptr.Deref(q.SendInitialEvents, false)
	if !streamed && q.ResourceVersion != "" && q.ResourceVersion != "0" {
		if version, err = strconv.Atoi(q.ResourceVersion); err != nil {
			return nil, 0, apierrors.NewBadRequest(err.Error())
		}
		return nil, version, nil
	}
	objects, version := t.matching(q)
	for _, o := range objects {
		events = append(events, watchEvent{watch.Added, o})
	}
	if streamed {
		end := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(version), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}}
		end.SetGroupVersionKind(t.kind)
		events = append(events, watchEvent{watch.Bookmark, end})
	}
	return events, version, nil
}

// eventFor returns the watch event for a change, given the query's selectors.
func (q query) eventFor(c change) (event watchEvent, seen bool) {
	switch was, is := q.matches(c.before), q.matches(c.after); {
	case was && is:
		return watchEvent{watch.Modified, c.after}, true
	case is:
		return watchEvent{watch.Added, c.after}, true
	case was:
		last := c.before.DeepCopyObject().(object)
		last.SetResourceVersion(strconv.Itoa(c.version))
		return watchEvent{watch.Deleted, last}, true
	}
	return watchEvent{}, false
}
