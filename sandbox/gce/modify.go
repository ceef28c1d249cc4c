package gce

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
)

var stale = &failure{http.StatusPreconditionFailed, "conditionNotMet", "Supplied fingerprint does not match current metadata fingerprint."}

func fingerprint() string { return base64.StdEncoding.EncodeToString([]byte(rand.Text()[:8])) }

func (c *Cloud) setTags(r call) (operation, *failure) {
	i, failed := c.named(r)
	if failed != nil {
		return operation{}, failed
	}
	tags, failed := decode[Tags](r)
	if failed != nil {
		return operation{}, failed
	} else if tags.Fingerprint != i.Tags.Fingerprint {
		return operation{}, stale
	}
	i.Tags = (Tags{tags.Items, fingerprint()})
	if c.options.Move != nil {
		c.options.Move(i.addresses[0], c.peerGroup(i))
	}
	return c.begin(r, nil), nil
}

func (c *Cloud) setLabels(r call) (operation, *failure) {
	i, failed := c.named(r)
	if failed != nil {
		return operation{}, failed
	}
	asked, failed := decode[struct {
		Labels      map[string]string `json:"labels"`
		Fingerprint string            `json:"labelFingerprint"`
	}](r)
	if failed == nil {
		failed = checkLabels(asked.Labels)
	}
	if failed != nil {
		return operation{}, failed
	} else if asked.Fingerprint != i.LabelFingerprint {
		return operation{}, stale
	}
	i.Labels, i.LabelFingerprint = asked.Labels, fingerprint()
	return c.begin(r, nil), nil
}
