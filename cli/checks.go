package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
)

const (
	oldestSuper = "1.33"
	// namedInFinding is how many tenants a finding names.
	namedInFinding = 5
	installRemedy  = "clusterctl init --config dist/clusterctl.yaml --control-plane nested --bootstrap -"
)

var errNoTenant = errors.New("there is no ready tenant to learn it from")

// examination is what the checks share.
type examination struct {
	app     *app
	super   client.Client
	version *apiversion.Info
	tenants []tenant
	// unlisted is why there are none.
	unlisted error
}

type check struct {
	name string
	run  func(context.Context) (finding, error)
}

func (e *examination) checks() []check {
	all := []check{{"Kubernetes", e.kubernetes}, {"Cluster API", e.core}, {"Provider", e.provider}, {"Storage", e.storage}}
	switch {
	case meta.IsNoMatchError(e.unlisted):
		return all
	case e.unlisted != nil:
		return append(all, check{"Tenants", func(context.Context) (finding, error) { return finding{}, e.unlisted }})
	}
	return append(all, check{"Tenants", e.health}, check{"Network policies", e.policies}, check{"Certificates", e.certificates}, check{"Reachability", e.reachability})
}

func (e *examination) kubernetes(context.Context) (finding, error) {
	v, err := version.ParseGeneric(e.version.GitVersion)
	if err == nil && v.LessThan(version.MustParseGeneric(oldestSuper)) {
		return found(failed, e.version.GitVersion, "Upgrade the super cluster to "+oldestSuper+" or later"), nil
	}
	return found(passed, e.version.GitVersion, ""), err
}

func (e *examination) core(ctx context.Context) (finding, error) {
	if _, err := e.super.RESTMapper().RESTMapping(clusterKind.GroupKind(), clusterKind.Version); meta.IsNoMatchError(err) {
		return found(failed, "There is no kind Cluster in "+clusterKind.GroupVersion().String(), "Install or upgrade to Cluster API v1.14, as this does: "+installRemedy), nil
	}
	running, err := deployments(ctx, e.super, "cluster-api")
	if len(running) == 0 {
		return found(failed, "Its controller is not installed", installRemedy), err
	}
	return availability(running), nil
}

func (e *examination) provider(ctx context.Context) (finding, error) {
	running, err := deployments(ctx, e.super, providerLabel)
	for _, name := range []string{names.Manager, names.Syncer, names.VNAgent} {
		if !slices.ContainsFunc(running, func(d appsv1.Deployment) bool { return d.Name == name }) {
			return found(failed, "There is no Deployment "+name, installRemedy), err
		}
	}
	// Cells are optional.
	f := availability(slices.DeleteFunc(slices.Clone(running), func(d appsv1.Deployment) bool {
		return d.Name == names.CellNodeDeployment && ptr.Equal(d.Spec.Replicas, new(int32(0)))
	}))
	if f.Verdict == passed && len(versions(running)) > 1 {
		f.Verdict, f.Remedy = warned, "Its programs differ in version: finish the upgrade"
	}
	return f, nil
}

func availability(all []appsv1.Deployment) finding {
	for _, d := range all {
		if d.Status.AvailableReplicas == 0 {
			return found(failed, d.Name+" has no available pod", fmt.Sprintf("Read its events and log: kubectl -n %s describe pods; kubectl -n %[1]s logs deployment/%s", d.Namespace, d.Name))
		}
	}
	return found(passed, strings.Join(versions(all), ", ")+" in "+all[0].Namespace, "")
}

func (e *examination) storage(ctx context.Context) (finding, error) {
	var classes storagev1.StorageClassList
	err := e.super.List(ctx, &classes)
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return found(passed, "The default StorageClass is "+class.Name, ""), nil
		}
	}
	return found(failed, "There is no default StorageClass, so a tenant's etcd gets no volume unless its control plane names a class",
		"kubectl annotate storageclass NAME storageclass.kubernetes.io/is-default-class=true"), err
}

// those names the tenants that have something wrong, if there are any.
func (e *examination) those(wrong func(*tenant) bool) string {
	all := sets.New[string]()
	for i := range e.tenants {
		if t := &e.tenants[i]; wrong(t) {
			all.Insert(t.key().String())
		}
	}
	if more := len(all) - namedInFinding; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(sets.List(all)[:namedInFinding], ", "), more)
	}
	return strings.Join(sets.List(all), ", ")
}

func (e *examination) health(context.Context) (finding, error) {
	if unready := e.those(func(t *tenant) bool { return !t.ready() && !t.asleep() }); unready != "" {
		return found(warned, "Not ready: "+unready, "kubectl nested describe NAME -n NAMESPACE"), nil
	}
	return found(passed, fmt.Sprint(len(e.tenants), ", each ready or asleep"), ""), nil
}

// policies reads what the syncer has found with real packets.
func (e *examination) policies(context.Context) (finding, error) {
	having := func(reason string) string {
		return e.those(func(t *tenant) bool {
			c := meta.FindStatusCondition(t.share.Status.Conditions, infrav1.NetworkIsolatedCondition)
			return c != nil && c.Reason == reason
		})
	}
	switch stray := having(infrav1.PublicPodRangeReason); {
	case having(infrav1.NotEnforcedReason) != "":
		return found(failed, "They are not enforced, so tenants can reach each other", "Use a CNI that enforces NetworkPolicies, or turn that on in yours"), nil
	case stray != "":
		return found(failed, "The neighbours of these count as the internet: "+stray, "Add the pods' ranges to network.internalRanges of their TenantProfiles"), nil
	case having(infrav1.EnforcedReason) != "":
		return found(passed, "They are enforced", ""), nil
	case having(infrav1.OpenProfileReason) != "":
		return finding{}, errors.New("only tenants whose profiles do not isolate them have reported")
	}
	return finding{}, errNoTenant
}

// reachability tries one tenant, as a request counts as use and puts off its sleep.
func (e *examination) reachability(ctx context.Context) (finding, error) {
	i := slices.IndexFunc(e.tenants, func(t tenant) bool { return t.ready() && !t.asleep() })
	if i < 0 {
		return finding{}, errNoTenant
	}
	x, err := readAccess(ctx, e.super, e.tenants[i].key())
	if err != nil {
		return finding{}, err
	}
	server, failures := e.app.findServer(ctx, x)
	if server == "" {
		return found(warned, fmt.Sprintf("%s does not answer from here: %s", x.key, strings.Join(failures, "; ")),
			"Use 'kubectl nested connect', or set spec.expose of its NestedControlPlane"), nil
	}
	return found(passed, fmt.Sprintf("%s answers from here at %s", x.key, server), ""), nil
}

// deployments returns those of a Cluster API provider.
func deployments(ctx context.Context, super client.Reader, provider string) ([]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	err := super.List(ctx, &list, client.MatchingLabels{clusterv1.ProviderNameLabel: provider})
	return list.Items, err
}
