package gce_test

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce/metadata"
	local "github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/test/clouds"
)

// project is a local cloud whose calls and answers are all held to Google's description.
type project struct {
	*WithT
	ctx      context.Context
	fake     *local.Cloud
	settings cloud.Settings
	machines chan iaas.Machine
}

func newProject(t *testing.T) *project {
	p := &project{WithT: NewWithT(t), ctx: t.Context(), machines: make(chan iaas.Machine, 1000)}
	p.fake = local.New(local.Options{Key: clouds.Key(), Boot: func(ctx context.Context, m iaas.Machine) error {
		p.machines <- m
		return iaas.Idle(ctx, m)
	}})
	server := httptest.NewTLSServer(described(t, p.fake))
	t.Cleanup(server.Close)
	t.Cleanup(p.fake.Close)
	p.settings = cloud.Settings{
		Owner: "owner", Credentials: clouds.GCE.Credentials(true),
		Class: &infrav1.CellClass{ObjectMeta: metav1.ObjectMeta{Name: "eu.gpu"}, Spec: clouds.GCE.Class(server.URL, "google")},
	}
	p.settings.Class.Spec.GCE.EndpointCA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return p
}

func (p *project) open() cloud.Cloud {
	p.THelper()
	opened, err := gce.Open(p.ctx, p.settings)
	p.Expect(err).NotTo(HaveOccurred())
	return opened
}

func launchOf(machine string, market infrav1.Market) cloud.Launch {
	return cloud.Launch{
		CellLaunch: infrav1.CellLaunch{Token: rand.String(32), Type: machine, Zone: local.ZoneA, Subnet: local.Subnetwork, Market: market, DiskGiB: 20},
		Cell:       "cell", Tenant: "red", Image: local.ImageARM64, UserData: []byte("data"),
	}
}

func TestALifeAppliesTheClassAndUsesTheDocumentedMethods(t *testing.T) {
	p := newProject(t)
	spec := p.settings.Class.Spec.GCE
	spec.NetworkTags, spec.Metadata, spec.GVNIC, spec.PublicIP = []string{"cells"}, map[string]string{"note": "a \"b\"\n"}, true, true
	spec.DiskType, spec.KMSKey, p.settings.Class.Spec.Tags = "pd-ssd", "key", map[string]string{"team": "infra"}
	api := p.open()
	p.Expect(api.Offerings(p.ctx)).NotTo(BeEmpty())
	vm, err := api.Launch(p.ctx, launchOf("n1-standard-8.t4-2", infrav1.Spot))
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(vm).To(And(HaveField("PublicIP", Not(BeEmpty())), HaveField("Peers", "10.128.0.0/18"), HaveField("ProviderID", "gce://local-project/"+vm.ID)))

	made := p.fake.Instances()[0]
	p.Expect(made).To(And(
		HaveField("MachineType", HaveSuffix("/n1-standard-8")),
		HaveField("GuestAccelerators", ConsistOf(And(HaveField("Type", HaveSuffix("/nvidia-tesla-t4")), HaveField("Count", 2)))),
		HaveField("Labels", And(HaveKeyWithValue("team", "infra"), HaveKeyWithValue("nested-cell-class", "eu_gpu"), HaveKeyWithValue("nested-cell-tenant", "red"))),
		HaveField("Tags.Items", ConsistOf("cells", p.fake.PeerGroups()[0])),
		HaveField("Metadata.Items", ContainElements(local.Item{Key: "note", Value: "a \"b\"\n"}, local.Item{Key: "block-project-ssh-keys", Value: "true"})),
		HaveField("NetworkInterfaces", ConsistOf(HaveField("Type", "GVNIC"))),
		HaveField("ServiceAccounts", ConsistOf(HaveField("Email", local.ServiceAccount))),
		HaveField("Scheduling", local.Scheduling{Model: "SPOT", OnTermination: "DELETE", OnMaintenance: "TERMINATE", Restart: new(false)}),
		HaveField("Disks", ConsistOf(And(HaveField("AutoDelete", true), HaveField("Key.Name", "key"),
			HaveField("Params.SizeGiB", 30), HaveField("Params.Type", HaveSuffix("/pd-ssd")), HaveField("Params.Labels", made.Labels))))))

	p.fake.SetFaults(iaas.Faults{CapacityErrors: 1})
	p.Expect(api.Launch(p.ctx, launchOf("e2-micro", infrav1.OnDemand))).Error().To(MatchError("no capacity: instances.insert: ZONE_RESOURCE_POOL_EXHAUSTED"))
	p.Expect(api.List(p.ctx)).To(ConsistOf(vm))
	p.Expect(api.(cloud.Assigner).Assign(p.ctx, cloud.Assignment{ID: vm.ID, Subnet: local.Subnetwork, Cell: "heir", Tenant: "blue"})).To(Succeed())
	p.Expect(p.fake.Instances()).To(ConsistOf(And(HaveField("Tags.Items", ContainElement("cells")), HaveField("Labels", HaveLen(len(made.Labels))))))
	p.Expect(api.Terminate(p.ctx, []string{vm.ID})).To(Succeed())
	p.Eventually(api.CleanUp, time.Minute).WithArguments(p.ctx, []string{}).Should(BeTrue())

	page, err := os.ReadFile("../../../docs/cells-gce.md")
	p.Expect(err).NotTo(HaveOccurred())
	var documented []string
	for _, found := range regexp.MustCompile("`((?:\\w+s\\.)+(?:get|list|insert|delete|wait|aggregated|set)\\w*)`").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, found[1])
		p.Expect(p.fake.Calls()).To(HaveKey(found[1]))
	}
	for action := range p.fake.Calls() {
		p.Expect(documented).To(ContainElement(action))
	}
}

func TestADeletionIsSentAgainOnlyIfItHasFailed(t *testing.T) {
	p := newProject(t)
	api := p.open()
	vm, err := api.Launch(p.ctx, launchOf("e2-micro", infrav1.OnDemand))
	p.Expect(err).NotTo(HaveOccurred())
	// poll does as the node does, and returns the number of deletions so far.
	poll := func() int {
		p.Expect(api.List(p.ctx)).To(HaveLen(1))
		_ = api.Terminate(p.ctx, []string{vm.ID})
		return p.fake.Calls()["instances.delete"]
	}
	p.fake.SetFaults(iaas.Faults{IgnoredTerminates: 1})
	p.Expect([]int{poll(), poll()}).To(Equal([]int{1, 2}), "accepted, but the VM runs on")

	p.Expect(p.fake.Stop(vm.ID)).To(Succeed())
	api = p.open()
	p.fake.SetFaults(iaas.Faults{Protected: []string{vm.ID}})
	p.Expect([]int{poll(), poll()}).To(Equal([]int{3, 4}), "refused")
	p.fake.SetFaults(iaas.Faults{IgnoredTerminates: 1})
	p.Expect([]int{poll(), poll()}).To(Equal([]int{5, 5}), "accepted, and the VM has stopped")
}

func TestARuleThatIsTidiedAwayAsAVMJoinsItIsMadeAgain(t *testing.T) {
	p := newProject(t)
	other := p.open()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, "/instances") || strings.HasSuffix(r.URL.Path, "/setLabels")) {
			if _, err := other.CleanUp(p.ctx, nil); err != nil {
				t.Error(err)
			}
		}
		p.fake.ServeHTTP(w, r)
	}))
	defer server.Close()
	p.settings.Class.Spec.GCE.Endpoint = server.URL
	api := p.open()
	vm, err := api.Launch(p.ctx, launchOf("e2-micro", infrav1.OnDemand))
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(p.fake.PeerGroups()).To(HaveLen(1))
	p.Expect(api.(cloud.Assigner).Assign(p.ctx, cloud.Assignment{ID: vm.ID, Subnet: local.Subnetwork, Cell: "heir", Tenant: "blue"})).To(Succeed())
	p.Expect(p.fake.PeerGroups()).To(HaveLen(2))
	p.Expect(p.fake.Calls()).To(HaveKeyWithValue("firewalls.delete", 2))
}

func TestPricesAddUpTheRegionsSKUs(t *testing.T) {
	p := newProject(t)
	p.fake.SetFaults(iaas.Faults{PageSize: 5, Unpriced: []string{"t2a"}})
	offerings, err := cloud.Candidates(p.ctx, p.open(), cloud.Requirements{CPUs: 6, Memory: 6 << 30})
	p.Expect(err).NotTo(HaveOccurred())
	prices := map[string]string{}
	for _, o := range offerings {
		prices[strings.Join([]string{o.Type, o.Zone[len(o.Zone)-1:], string(o.Market)}, " ")] = map[bool]string{true: "~"}[o.PriceEstimated] + string(o.Price.Dollars())
	}
	for name, want := range map[string]string{
		"e2-micro a on-demand": "0.008376", "e2-standard-2 b on-demand": "0.067006", "e2-standard-2 b spot": "0.026802",
		"g2-standard-4 a on-demand": "0.706824", "n1-standard-1.t4-1 a spot": "0.159", "t2a-standard-1 a spot": "~0.062",
		"e2-custom-6-6144 a on-demand": "0.155742", "custom-6-6144 a on-demand": "0.22572", "n2-custom-6-6144 a on-demand": "0.225842",
	} {
		p.Expect(prices[name]).To(Equal(want), name)
	}
	p.Expect(prices).NotTo(HaveKey(MatchRegexp(`^f1-|tpu|t4-3|t4-\d b`)))
}

func TestOnlyGooglesWordOnAVMOfTheProjectIsAProof(t *testing.T) {
	p := newProject(t)
	api := p.open()
	identify := func(change func(*local.Identity)) (string, error) {
		id := local.Identity{Audience: metadata.Audience, Project: local.Project, ID: "zone/vm", Issued: time.Now()}
		change(&id)
		token, err := id.Sign(clouds.Key())
		p.Expect(err).NotTo(HaveOccurred())
		return api.Identify([]byte(token))
	}
	p.Expect(identify(func(*local.Identity) {})).To(Equal("zone/vm"))
	for want, change := range map[string]func(*local.Identity){
		"audience":      func(id *local.Identity) { id.Audience = "vault" },
		"expired":       func(id *local.Identity) { id.Issued = id.Issued.Add(-2 * time.Hour) },
		"names no VM":   func(id *local.Identity) { id.ID = "" },
		"class's proje": func(id *local.Identity) { id.Project = "another" },
	} {
		p.Expect(identify(change)).Error().To(MatchError(ContainSubstring(want)))
	}
	foreign, err := local.Identity{Audience: metadata.Audience, Project: local.Project, ID: "zone/vm", Issued: time.Now()}.Sign(clouds.OtherKey())
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(api.Identify([]byte(foreign))).Error().To(MatchError(ContainSubstring("signature")))
}

func TestTheAgentReadsItsIdentityAndItsNotice(t *testing.T) {
	p := newProject(t)
	api := p.open()
	vm, err := api.Launch(p.ctx, launchOf("e2-micro", infrav1.Spot))
	p.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer((<-p.machines).Metadata)
	defer server.Close()
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	own, err := metadata.New()
	p.Expect(err).NotTo(HaveOccurred())
	proof, err := own.Identity(p.ctx)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(api.Identify(proof)).To(Equal(vm.ID))

	p.Expect(own.ReclaimTime(p.ctx)).To(BeZero())
	p.Expect(p.fake.Reclaim(vm.ID, time.Hour)).To(Succeed())
	first, err := own.ReclaimTime(p.ctx)
	p.Expect(first, err).To(BeTemporally(">", time.Now()))
	p.Expect(own.ReclaimTime(p.ctx)).To(Equal(first))
}

func TestAClassThatCannotWorkSaysWhy(t *testing.T) {
	for want, change := range map[string]func(*cloud.Settings){
		"the Secret google has no service account key": func(s *cloud.Settings) { s.Credentials["credentials.json"] = []byte(`{"type": "external_account"}`) },
		`"Cost.Centre": "1" is no GCE label`:           func(s *cloud.Settings) { s.Class.Spec.Tags = map[string]string{"Cost.Centre": "1"} },
		"endpointCA holds no PEM":                      func(s *cloud.Settings) { s.Class.Spec.GCE.EndpointCA = "text" },
		"'regions/us-central1/subnetworks/none'":       func(s *cloud.Settings) { s.Class.Spec.GCE.Subnetwork = "none" },
		"Unknown zone":                                 func(s *cloud.Settings) { s.Class.Spec.GCE.Zones = []string{local.Region + "-z"} },
		`spec.images: "ami-1"`:                         func(s *cloud.Settings) { s.Class.Spec.Images[0].ID = "ami-1" },
		"denies subnetworks.get":                       func(s *cloud.Settings) { s.Class.Spec.GCE.Project = "another" },
	} {
		p := newProject(t)
		change(&p.settings)
		api, err := gce.Open(p.ctx, p.settings)
		if err == nil {
			_, err = api.Offerings(p.ctx)
		}
		p.Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("@")))))
	}
}

func TestWithNoSecretTheDefaultCredentialsAreUsed(t *testing.T) {
	p := newProject(t)
	spec, file := p.settings.Class.Spec.GCE, filepath.Join(t.TempDir(), "key.json")
	// With this set, Google's library does not look for a metadata server.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	spec.CredentialsSecret = ""
	p.Expect(gce.Open(p.ctx, p.settings)).Error().To(MatchError("no Google credentials from the cell node's Application Default Credentials"))
	key := strings.Replace(string(local.Credentials(clouds.Key())), "https://token.invalid/", spec.Endpoint+"/token", 1)
	p.Expect(os.WriteFile(file, []byte(key), 0o600)).To(Succeed())
	p.Expect(p.open().List(p.ctx)).To(BeEmpty())
}

func TestAZoneThatGoogleCannotReachFailsOnlyItsRegionsListing(t *testing.T) {
	p := newProject(t)
	for zone, want := range map[string]OmegaMatcher{local.ZoneB: MatchError(ContainSubstring(local.ZoneB)), "europe-west1-b": Succeed()} {
		mux := http.NewServeMux()
		mux.Handle("/token", p.fake)
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"unreachables": ["zones/` + zone + `"]}`))
		})
		server := httptest.NewServer(described(t, mux))
		t.Cleanup(server.Close)
		p.settings.Class.Spec.GCE.Endpoint = server.URL
		_, err := p.open().List(p.ctx)
		p.Expect(err).To(want)
	}
}
