package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// Peer is a connection to one member.
type Peer struct {
	*clientv3.Client
	url string
}

// Dial returns a connection that is opened on first use. With an ip, the URL's host is only what the certificate must
// name: a cached DNS answer might lead to a pod that has been replaced.
func Dial(config *tls.Config, url, ip string) (*Peer, error) {
	var options []grpc.DialOption
	if ip != "" {
		options = append(options, grpc.WithNoProxy(), grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			_, port, err := net.SplitHostPort(address)
			if err != nil {
				return nil, err
			}
			return (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		}))
	}
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, TLS: config, DialOptions: options, Logger: zap.NewNop()})
	return &Peer{Client: c, url: url}, err
}

// MemberStatus returns what the member reports about itself.
func (p *Peer) MemberStatus(ctx context.Context) (*Status, error) {
	// The client's own Status would open a second connection.
	status, err := etcdserverpb.NewMaintenanceClient(p.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{}, grpc.WaitForReady(false))
	if err != nil {
		return nil, err
	}
	return &Status{
		ID: status.Header.MemberId, Cluster: status.Header.ClusterId, Leader: status.Leader,
		Applied: status.RaftAppliedIndex, Size: status.DbSize, InUse: status.DbSizeInUse,
		NoSpace: slices.ContainsFunc(status.Errors, func(alarm string) bool { return strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) }),
	}, nil
}

// Members returns the members by their peer URLs, as a quorum confirms them.
func (p *Peer) Members(ctx context.Context) (map[string]Member, error) {
	list, err := p.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	members := map[string]Member{}
	for _, m := range list.Members {
		members[strings.Join(m.PeerURLs, ",")] = Member{ID: m.ID, Learner: m.IsLearner, Started: m.Name != ""}
	}
	return members, nil
}

// DefragmentMember releases the free space in the member's file. The member answers nothing meanwhile.
func (p *Peer) DefragmentMember(ctx context.Context) error {
	_, err := p.Defragment(ctx, p.url)
	return err
}

// IsPremature reports whether etcd has refused a change of members only because it comes too soon after the last.
func IsPremature(err error) bool {
	return slices.ContainsFunc([]error{rpctypes.ErrUnhealthy, rpctypes.ErrMemberLearnerNotReady, rpctypes.ErrMemberNotEnoughStarted},
		func(refusal error) bool { return errors.Is(err, refusal) })
}

// ReclaimSpace compacts all history, defragments each member, and disarms the alarm that stops writes. It fails, and
// leaves the alarm, if the live data alone would soon raise it again.
func ReclaimSpace(ctx context.Context, quota int64, leader *Peer, members []*Peer) error {
	now, err := leader.Get(ctx, "revision", clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	if _, err := leader.Compact(ctx, now.Header.Revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("compacting: %w", err)
	}
	room := quota * 9 / 10
	for _, member := range members {
		// The count of what is in use lags behind a compaction, so this may take a second try.
		status, err := member.MemberStatus(ctx)
		if err == nil && status.Size > room && status.Size-status.InUse > quota/50 {
			if err = member.DefragmentMember(ctx); err == nil {
				status, err = member.MemberStatus(ctx)
			}
		}
		if err != nil {
			return fmt.Errorf("defragmenting: %w", err)
		}
		if status.Size > room {
			return fmt.Errorf("the data takes over 90%% of the quota of %d MiB: delete objects, or raise spec.etcd.quotaMiB", quota>>20)
		}
	}
	_, err = leader.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	return err
}

// Revision reads a member's revision from its metrics, which are all that it serves without a quorum.
func Revision(ctx context.Context, address string) (int64, error) {
	const gauge = "etcd_debugging_mvcc_current_revision"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, 8<<20))
	if err != nil {
		return 0, err
	}
	if len(families[gauge].GetMetric()) == 0 {
		return 0, errors.New("it has no metric " + gauge)
	}
	return int64(families[gauge].GetMetric()[0].GetGauge().GetValue()), nil
}
