// Command cell-node is the virtual node that runs each of its pods in a VM of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/providers"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/node"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/daemon"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

func main() {
	d := daemon.New(names.CellNodeDeployment)
	o := node.Options{
		PodName: os.Getenv("POD_NAME"), PodIP: os.Getenv("POD_IP"),
		Open: providers.Open, Timing: node.DefaultTiming(), Clock: clock.RealClock{},
	}
	capacity := pflag.StringToString("capacity", nil, "The Node's capacity, where it is not "+defaultCapacity+".")
	pflag.StringVar(&o.LinkAddress, "cell-addr", ":8443", "Address at which cells are answered.")
	pflag.StringVar(&o.KubeletAddress, "kubelet-addr", ":10250", "Address of the kubelet API.")
	pflag.StringVar(&o.Welcome.PauseImage, "pause-image", names.PauseImage, "Image that holds a cell's pod together.")
	pflag.DurationVar(&o.Fleet.IdlePeriod, "list-period", o.Fleet.IdlePeriod, "Time between listings of each class's VMs.")
	pflag.DurationVar(&o.Fleet.ListLag, "list-lag", o.Fleet.ListLag, "How long a VM must be missing from listings to count as gone.")
	pflag.DurationVar(&o.Lifecycle.CellTimeout, "cell-patience", o.Lifecycle.CellTimeout, "How long a cell may be silent before its pod is not ready.")
	d.Run(func(ctx context.Context) (err error) {
		if o.Capacity, err = parseCapacity(*capacity); err != nil {
			return err
		}
		return run(ctx, d, o)
	})
}

const defaultCapacity = "cpu=512,memory=2Ti,ephemeral-storage=4Ti,nvidia.com/gpu=16,pods=100"

func parseCapacity(given map[string]string) (corev1.ResourceList, error) {
	amounts, err := labels.ConvertSelectorToLabelsMap(defaultCapacity)
	if err != nil {
		return nil, err
	}
	capacity := corev1.ResourceList{}
	for name, text := range labels.Merge(amounts, given) {
		if capacity[corev1.ResourceName(name)], err = resource.ParseQuantity(text); err != nil {
			return nil, fmt.Errorf("--capacity: %s=%s: %w", name, text, err)
		}
	}
	return capacity, nil
}

func run(ctx context.Context, d *daemon.Daemon, o node.Options) error {
	if o.PodName == "" || o.PodIP == "" {
		return errors.New("POD_NAME and POD_IP must be those of the node's own pod")
	}
	if o.Fleet.IdlePeriod <= 0 || o.Fleet.ListLag <= 0 || o.Lifecycle.CellTimeout <= 0 {
		return errors.New("--list-period, --list-lag and --cell-patience must be above zero")
	}
	resolvConf, err := os.ReadFile("/etc/resolv.conf")
	if err != nil {
		return err
	}
	o.Namespace, o.TLS, o.Welcome.PauseImage = d.OwnNamespace, d.TLS, names.Mirrored(o.Welcome.PauseImage, d.ImageRegistry)
	o.Welcome.ClusterDNS, o.Welcome.ClusterDomain = node.ClusterDNS(string(resolvConf))

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return err
	}
	d.RecordsEvents = true
	mgr, err := d.NewManager(ctrl.Options{Scheme: scheme, Cache: node.CacheOptions()})
	if err != nil {
		return err
	}
	if err := node.Setup(mgr, o); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
