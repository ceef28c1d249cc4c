package gce

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// metadata returns one instance's metadata server.
func (c *Cloud) metadata(i *instance) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/instance/"); {
		case r.Header.Get("Metadata-Flavor") != "Google" || r.Header.Get("X-Forwarded-For") != "":
			w.WriteHeader(http.StatusForbidden)
		case path == "preempted":
			var preempted bool
			c.locked(func() { preempted = i.preempted })
			_, _ = io.WriteString(w, strings.ToUpper(strconv.FormatBool(preempted)))
		case path == "service-accounts/default/identity" && len(i.ServiceAccounts) > 0 && r.FormValue("audience") != "":
			identity := Identity{Audience: r.FormValue("audience"), Project: Project, Issued: time.Now()}
			if r.FormValue("format") == "full" {
				identity.ID = i.id
			}
			token, err := identity.Sign(c.options.Key)
			if err != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
			_, _ = io.WriteString(w, token)
		default:
			http.NotFound(w, r)
		}
	})
}
