package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/keys"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/load"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/bench/rig"
)

const (
	mib = 1 << 20
	// space is the super namespace of the benchmark's Clusters.
	space  = "bench"
	starts = 5
	// idleAfter is past the collection that Go forces every two minutes.
	idleAfter = 150 * time.Second
)

// superCluster is a sandbox's super cluster.
type superCluster struct {
	corev1client.CoreV1Interface
	scratch string
}

func (b *bench) withSuperCluster(ctx context.Context, work func(superCluster) error) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	target, err := load.NewTarget(ctx, config, space)
	if err != nil {
		return err
	}
	err = work(superCluster{target.API, b.scratch})
	return errors.Join(err, kubectl(ctx, io.Discard, "annotate", "nestedclusters", "--all", "--overwrite", keys.Purge+"=true"),
		kubectl(ctx, io.Discard, "delete", "clusters", "--all"), kubectl(ctx, io.Discard, "delete", "namespace", space))
}

func kubectl(ctx context.Context, out io.Writer, args ...string) error {
	// A plugin's name must come first, and an exec's command last.
	at := min(len(args), 2)
	cmd := exec.CommandContext(ctx, "kubectl", slices.Concat(args[:at], []string{"--namespace=" + space}, args[at:])...)
	var complaint bytes.Buffer
	cmd.Stdout, cmd.Stderr = out, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &complaint)
	}
	return nil
}

func (b *bench) sandbox(ctx context.Context) error {
	return b.withSuperCluster(ctx, func(s superCluster) error {
		var name string
		var times []float64
		// The first start unpacks the images, which a node does once.
		for i := range 1 + starts {
			if i > 0 {
				if err := kubectl(ctx, io.Discard, "nested", "delete", name, "--purge", "--wait"); err != nil {
					return err
				}
			}
			name = fmt.Sprint("tenant-", i)
			took, err := s.start(ctx, name)
			if err != nil {
				return err
			}
			times = append(times, took.Seconds())
		}
		b.Set("tenant_ready_s", load.Sorted(times[1:]).Percentile(50))
		b.Set("tenant_ready_max_s", slices.Max(times[1:]))
		if err := sleep(ctx, idleAfter); err != nil {
			return err
		}
		return errors.Join(b.idleMemory(ctx, s, name), b.exec(ctx, s, name))
	})
}

// start returns the time from before a Cluster is created until its API server shows the default ServiceAccount.
func (s superCluster) start(ctx context.Context, name string) (time.Duration, error) {
	began := time.Now()
	if err := kubectl(ctx, io.Discard, "nested", "create", name); err != nil {
		return 0, err
	}
	var tenant corev1client.CoreV1Interface
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		if tenant == nil {
			var err error
			tenant, err = s.connect(ctx, name)
			return false, client.IgnoreNotFound(err)
		}
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		_, err := tenant.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	})
	return time.Since(began), err
}

func (s superCluster) kubeconfig(name string) string { return filepath.Join(s.scratch, name) }

func (s superCluster) connect(ctx context.Context, name string) (corev1client.CoreV1Interface, error) {
	secret, err := s.Secrets(space).Get(ctx, name+"-kubeconfig", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
	if err != nil {
		return nil, err
	}
	// A name that is looked up too early stays unknown for a while.
	internal, err := s.Services(space).Get(ctx, name+"-apiserver-internal", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config.QPS, config.Host = -1, "https://"+net.JoinHostPort(internal.Spec.ClusterIP, "443")
	api, err := corev1client.NewForConfig(config)
	return api, errors.Join(err, os.WriteFile(s.kubeconfig(name), secret.Data["value"], 0o600))
}

// pods returns those that match any of the selectors.
func (s superCluster) pods(ctx context.Context, selectors ...string) (all []corev1.Pod, err error) {
	for _, selector := range selectors {
		pods, err := s.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		all = append(all, pods.Items...)
	}
	return all, nil
}

// podUsage returns that of the processes in a pod, which are known by their host name.
func podUsage(pod corev1.Pod) (rig.Usage, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return rig.Usage{}, err
	}
	var pids []int
	for _, p := range all {
		if env, _ := p.Environ(); slices.Contains(env, "HOSTNAME="+pod.Name) {
			pids = append(pids, p.PID)
		}
	}
	if len(pids) == 0 {
		return rig.Usage{}, fmt.Errorf("no process of the pod %s can be seen", pod.Name)
	}
	return rig.Measure(pids...)
}

func (b *bench) idleMemory(ctx context.Context, s superCluster, name string) error {
	var id strings.Builder
	if err := kubectl(ctx, &id, "get", "nestedclusters", name, "-o=jsonpath={.spec.tenantID}"); err != nil {
		return err
	}
	pods, err := s.pods(ctx, clusterv1.ClusterNameLabel+"="+name, keys.Tenant+"="+id.String())
	if err != nil {
		return err
	}
	total := 0.0
	for _, pod := range pods {
		used, err := podUsage(pod)
		if err != nil {
			return err
		}
		b.Set("tenant_idle_mib_"+pod.Spec.Containers[0].Name, used.Memory/mib)
		total += used.Memory / mib
	}
	b.Set("tenant_idle_mib", total)
	return nil
}
