package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/identity"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/network"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/agent/uplink"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/facade"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/link"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/userdata"
)

const (
	stateDir = "/var/lib/nested-cell"
	runDir   = "/run/nested-cell"

	// reportInterval is the interval that AWS recommends for checking for a spot notice.
	reportInterval = 5 * time.Second
)

// Options say which cell this is, and where its files are.
type Options struct {
	userdata.Agent
	Metadata cloud.Metadata
	// DropIns is the directory of the image's own settings, and Programs that of the bundle's programs.
	DropIns, Programs string
}

// cell is the state of the running agent.
type cell struct {
	Options
	// welcome is the first Welcome. podWelcome is the first that came with a pod, or nil while the cell is warm.
	welcome    link.Welcome
	podWelcome atomic.Pointer[link.Welcome]
	node       *uplink.Uplink
	api        *facade.Facade
	// local is the loopback certificate that the kubelet and kube-proxy share. The cell node knows a different one.
	local  identity.Identity
	tunnel tunnel
	filter network.Filter
}

// Run runs the agent until the context ends. The pod's containers keep running, and the next Run takes them over.
func Run(ctx context.Context, o Options) error {
	if err := errors.Join(os.MkdirAll(stateDir, 0o700), os.MkdirAll(runDir, 0o700)); err != nil {
		return err
	}
	own, err := identity.LoadOrCreate(filepath.Join(stateDir, "cell.pem"), o.Cell)
	if err != nil {
		return err
	}
	c := &cell{Options: o}
	if c.local, err = identity.LoadOrCreate(localCredential, "cell-agent"); err != nil {
		return err
	}
	if c.node, err = uplink.New(o.Agent, own.Certificate, o.Metadata.Identity); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	var once sync.Once
	begin := func(welcome link.Welcome) {
		if welcome.Warm == nil {
			c.podWelcome.CompareAndSwap(nil, &welcome)
		}
		once.Do(func() {
			c.welcome, c.api = welcome, facade.New(c.node, welcome.GPUs)
			if welcome.Warm != nil {
				c.api.Warm(welcome.Warm.Allocatable)
			}
			group.Go(func() error { return c.run(ctx) })
		})
	}
	// After a restart, start from the saved Welcome without waiting for the cell node. Containers block while
	// containerd does not read their output.
	if welcome, err := loadWelcome(); err == nil {
		begin(welcome)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	group.Go(func() error {
		return c.connect(ctx, func(welcome link.Welcome) (http.Handler, error) {
			if err := saveWelcome(welcome); err != nil {
				return nil, err
			}
			begin(welcome)
			mux := http.NewServeMux()
			mux.Handle("PUT "+link.ViewPath, c.api.View(c.node.LeadsToCellNode(ctx)))
			mux.HandleFunc("PUT "+link.PolicyPath, c.servePolicy)
			mux.Handle(link.KubeletPath+"/", http.StripPrefix(link.KubeletPath, c.kubeletProxy()))
			if c.Tunnel {
				return mux, c.serveTunnel(ctx, mux)
			}
			return mux, nil
		})
	})
	return group.Wait()
}

func (c *cell) reportLoop(ctx context.Context) {
	reporter := uplink.Reporter{Node: c.node}
	var notice time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if reclaim, err := c.Metadata.ReclaimTime(ctx); err != nil {
			klog.ErrorS(err, "Looking for a notice from the cloud")
		} else if !reclaim.IsZero() {
			notice = reclaim
		}
		if err := reporter.Report(ctx, notice, c.api.Denied()); err != nil {
			klog.ErrorS(err, "Reporting to the node")
		}
	}, reportInterval)
}

// warn logs a problem, and sends it to the cell node in the background.
func (c *cell) warn(ctx context.Context, reason string, problem error) {
	klog.ErrorS(problem, reason)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var err error
		if c.podWelcome.Load() == nil {
			err = uplink.Send(ctx, c.node, link.Report{Problem: problem.Error()})
		} else {
			err = c.api.Warn(ctx, reason, problem.Error())
		}
		if err != nil {
			klog.ErrorS(err, "Passing a warning on")
		}
	}()
}

const welcomeFile = stateDir + "/welcome.json"

// saveWelcome stores a Welcome, unless one with a pod is already stored. So a change to the class does not affect a
// running VM.
func saveWelcome(welcome link.Welcome) error {
	if kept, err := loadWelcome(); err == nil && kept.Warm == nil {
		return nil
	}
	content, err := json.Marshal(welcome)
	if err != nil {
		return err
	}
	return renameio.WriteFile(welcomeFile, content, 0o600)
}

func loadWelcome() (welcome link.Welcome, err error) {
	content, err := os.ReadFile(welcomeFile)
	if err == nil {
		err = json.Unmarshal(content, &welcome)
	}
	return welcome, err
}
