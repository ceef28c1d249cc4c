package kubelet

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/promfilter"
)

const (
	// gatherTimeout is within the ten seconds that metrics-server allows.
	gatherTimeout = 8 * time.Second
	// cellTimeout keeps a cell that hangs from using up gatherTimeout.
	cellTimeout = 3 * time.Second
	maxAnswer   = 2 << 20
)

// gather asks every cell, and passes the answers to take one at a time. A cell that fails is left out.
func gather[T any](a API, r *http.Request, parse func(io.Reader) (T, error), take func(infrav1.CellPod, T)) {
	ctx, cancel := context.WithTimeout(r.Context(), gatherTimeout)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(128)
	for _, connection := range a.Gateway.Connections() {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, cellTimeout)
			defer cancel()
			body, err := connection.Get(ctx, r.URL.RequestURI())
			if err != nil {
				return err
			}
			defer func() { _ = body.Close() }()
			answer, err := parse(io.LimitReader(body, maxAnswer))
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				take(connection.Pod, answer)
			}
			return err
		})
	}
	_ = group.Wait()
}

func (a API) summary(w http.ResponseWriter, r *http.Request) {
	now := metav1.Now()
	cpu := &statsv1.CPUStats{Time: now, UsageNanoCores: new(uint64), UsageCoreNanoSeconds: new(uint64)}
	memory := &statsv1.MemoryStats{Time: now, WorkingSetBytes: new(uint64), UsageBytes: new(uint64)}
	all := statsv1.Summary{Node: statsv1.NodeStats{NodeName: a.NodeName, CPU: cpu, Memory: memory}, Pods: []statsv1.PodStats{}}
	gather(a, r, func(body io.Reader) (one statsv1.Summary, err error) {
		err = json.NewDecoder(body).Decode(&one)
		return one, err
	}, func(own infrav1.CellPod, one statsv1.Summary) {
		ref := statsv1.PodReference{Namespace: own.Namespace, Name: own.Name, UID: string(own.UID)}
		if i := slices.IndexFunc(one.Pods, func(pod statsv1.PodStats) bool { return pod.PodRef == ref }); i >= 0 {
			all.Pods = append(all.Pods, one.Pods[i])
		}
		if used := one.Node.CPU; used != nil {
			*cpu.UsageNanoCores += ptr.Deref(used.UsageNanoCores, 0)
			*cpu.UsageCoreNanoSeconds += ptr.Deref(used.UsageCoreNanoSeconds, 0)
		}
		if used := one.Node.Memory; used != nil {
			*memory.WorkingSetBytes += ptr.Deref(used.WorkingSetBytes, 0)
			*memory.UsageBytes += ptr.Deref(used.UsageBytes, 0)
		}
	})
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(all)
}

// nodeSeries are summed over the cells, because metrics-server expects them of every node.
var nodeSeries = []string{"node_cpu_usage_seconds_total", "node_memory_working_set_bytes"}

// typeOf returns the type of the kubelet's metric family with the given name.
func typeOf(name string) dto.MetricType {
	switch {
	case strings.HasSuffix(name, "_total"), name == "container_memory_failcnt":
		return dto.MetricType_COUNTER
	case strings.HasSuffix(name, "_duration_seconds"):
		return dto.MetricType_HISTOGRAM
	}
	return dto.MetricType_GAUGE
}

// metrics serves each cell's series about its own pod.
func (a API) metrics(w http.ResponseWriter, r *http.Request) {
	all, totals := promfilter.Families{}, map[string]float64{}
	gather(a, r, promfilter.Parse, func(own infrav1.CellPod, one promfilter.Families) {
		// Families.Add keeps the first type that it sees, so one cell with a wrong type could drop every other cell's
		// series.
		maps.DeleteFunc(one, func(name string, family *dto.MetricFamily) bool { return family.GetType() != typeOf(name) })
		for _, name := range nodeSeries {
			for _, m := range one[name].GetMetric() {
				if value := m.GetCounter().GetValue() + m.GetGauge().GetValue(); value >= 0 && value < 1e18 {
					totals[name] += value
				}
			}
		}
		all.Add(one.Keep(func(m *dto.Metric) bool {
			return promfilter.Label(m, "namespace") == own.Namespace && promfilter.Label(m, "pod") == own.Name
		}))
	})
	for name, total := range totals {
		all[name] = &dto.MetricFamily{Name: &name, Type: new(typeOf(name)), Metric: []*dto.Metric{{
			Counter: &dto.Counter{Value: &total}, Gauge: &dto.Gauge{Value: &total}, TimestampMs: new(time.Now().UnixMilli()),
		}}}
	}
	w.Header().Set("Content-Type", promfilter.ContentType)
	_, _ = w.Write(all.Text())
}
