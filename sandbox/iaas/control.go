package iaas

import (
	"encoding/json"
	"net/http"
	"time"
)

// ControlPath is where a cloud's Go methods are served, in JSON and with no credentials. A slash in an ID is escaped.
//
//	GET, PUT  faults
//	GET       vms, calls
//	POST      instances/ID/stop, instances/ID/terminate, instances/ID/reclaim?notice=2m
const ControlPath = "/control/"

// Controls serves those that every cloud has, as ControlPath lists them.
func Controls(c Cloud) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET "+ControlPath+"faults", View(c.Faults))
	mux.Handle("GET "+ControlPath+"vms", View(c.VMs))
	mux.Handle("GET "+ControlPath+"calls", View(c.Calls))
	mux.Handle("PUT "+ControlPath+"faults", command(func(r *http.Request) error {
		var faults Faults
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&faults); err != nil {
			return err
		}
		c.SetFaults(faults)
		return nil
	}))
	const instance = "POST " + ControlPath + "instances/{id}/"
	mux.Handle(instance+"stop", command(func(r *http.Request) error { return c.Stop(r.PathValue("id")) }))
	mux.Handle(instance+"terminate", command(func(r *http.Request) error { return c.Terminate(r.PathValue("id")) }))
	mux.Handle(instance+"reclaim", command(func(r *http.Request) error {
		notice, err := time.ParseDuration(r.FormValue("notice"))
		if err != nil {
			return err
		}
		return c.Reclaim(r.PathValue("id"), notice)
	}))
	return mux
}

// View serves what read returns.
func View[T any](read func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(read())
	}
}

func command(run func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := run(r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}
