package ec2

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const ttlHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"

// metadata is one instance's metadata service. It speaks only IMDSv2.
type metadata struct {
	cloud        *Cloud
	instance     *instance
	architecture string
	token        string
	userData     []byte
}

func (c *Cloud) metadata(i *instance, t Type, userData []byte) http.Handler {
	return &metadata{c, i, t.Architecture, rand.Text(), userData}
}

func (m *metadata) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
		m.serveToken(w, r)
	case r.Header.Get("X-Aws-Ec2-Metadata-Token") != m.token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method != http.MethodGet:
		w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		if content, err := m.read(r.URL.Path); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else if content == nil {
			http.NotFound(w, r)
		} else {
			_, _ = w.Write(content)
		}
	}
}

func (m *metadata) serveToken(w http.ResponseWriter, r *http.Request) {
	ttl, _ := strconv.Atoi(r.Header.Get(ttlHeader))
	switch {
	case r.Header.Get("X-Forwarded-For") != "":
		w.WriteHeader(http.StatusForbidden)
	case ttl < 1 || ttl > 6*60*60:
		w.WriteHeader(http.StatusBadRequest)
	default:
		w.Header().Set(ttlHeader, strconv.Itoa(ttl))
		_, _ = w.Write([]byte(m.token))
	}
}

// read returns nil for what is not there.
func (m *metadata) read(path string) ([]byte, error) {
	m.cloud.mu.Lock()
	i, reclaim := m.instance.Instance, m.instance.reclaim
	m.cloud.mu.Unlock()
	switch path {
	case "/latest/user-data":
		return m.userData, nil
	case "/latest/meta-data/instance-id":
		return []byte(i.ID), nil
	case "/latest/meta-data/local-ipv4":
		return []byte(i.HostIP.String()), nil
	case "/latest/meta-data/spot/instance-action":
		if reclaim.IsZero() {
			return nil, nil
		}
		return fmt.Appendf(nil, `{"action": "terminate", "time": %q}`, reclaim.UTC().Format(time.RFC3339)), nil
	case "/latest/dynamic/instance-identity/document":
		return m.document(i)
	case "/latest/dynamic/instance-identity/rsa2048":
		document, err := m.document(i)
		if err != nil {
			return nil, err
		}
		return m.cloud.options.Identity.Sign(document)
	}
	return nil, nil
}

func (m *metadata) document(i Instance) ([]byte, error) {
	return json.MarshalIndent(map[string]string{
		"accountId": Account, "architecture": m.architecture, "availabilityZone": i.Zone, "imageId": i.Image,
		"instanceId": i.ID, "instanceType": i.Type, "pendingTime": i.Launched.UTC().Format(time.RFC3339),
		"privateIp": i.HostIP.String(), "region": m.cloud.options.Region, "version": "2017-09-30",
	}, "", "  ")
}
