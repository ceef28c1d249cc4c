// Package clouds gives tests each local cloud in one form.
package clouds

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce/metadata"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/iaas"
)

// Kind is one of the clouds.
type Kind struct {
	// Name is as CellClassSpec.Cloud has it.
	Name string
	// New returns a cloud whose VMs have addresses in the range, which must have a /16's room.
	New func(boot iaas.Boot, addresses netip.Prefix) iaas.Cloud
	// Class returns the spec of a class that launches at the endpoint, with the Secret's credentials.
	Class func(endpoint, secret string) infrav1.CellClassSpec
	// Credentials returns the content of a Secret that the cloud knows, or of one that it does not.
	Credentials func(known bool) map[string][]byte
	// Proof asks a machine's metadata service who it is.
	Proof func(iaas.Machine) []byte
	// Launch and List are the names of those actions.
	Launch, List string
	// Small is the cheapest type for amd64, and GPU one with a GPU.
	Small, GPU string
}

// All are the kinds.
var All = []Kind{AWS, GCE}

var ranges atomic.Uint32

// NewRange returns another range for New. It is on loopback, so that a simulated VM can listen at its address.
func NewRange() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{127, byte(1 + (uint32(os.Getpid())+ranges.Add(1))%250)}), 16)
}

var (
	identity = sync.OnceValue(func() ec2.Identity { return must(ec2.NewIdentity()) })
	// Key is that of each local GCE.
	Key = sync.OnceValue(newKey)
	// OtherKey is that of none.
	OtherKey = sync.OnceValue(newKey)
)

func newKey() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) }

// must is for what fails only without a source of randomness.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// AWS is the local EC2.
var AWS = Kind{
	Name: "aws", Launch: "RunInstances", List: "DescribeInstances", Small: "t3.nano", GPU: "g4dn.xlarge",
	New: func(boot iaas.Boot, addresses netip.Prefix) iaas.Cloud {
		subnets := ec2.DefaultSubnets()
		for n := range subnets {
			first := addresses.Addr().As4()
			first[2] = byte(n << 7)
			subnets[n].Prefix = netip.PrefixFrom(netip.AddrFrom4(first), 17)
		}
		return ec2.New(ec2.Options{Boot: boot, Identity: identity(), Subnets: subnets})
	},
	Class: func(endpoint, secret string) infrav1.CellClassSpec {
		place := &infrav1.AWSCells{Region: ec2.Region, Endpoint: endpoint, CredentialsSecret: secret, IdentityCertificate: identity().Certificate}
		for _, subnet := range ec2.DefaultSubnets() {
			place.Subnets = append(place.Subnets, subnet.ID)
		}
		return infrav1.CellClassSpec{AWS: place, Images: images(ec2.ImageAMD64, ec2.ImageARM64)}
	},
	Credentials: func(known bool) map[string][]byte {
		id := map[bool]string{true: ec2.AccessKey, false: "AKIAWRONG"}[known]
		return map[string][]byte{"AWS_ACCESS_KEY_ID": []byte(id), "AWS_SECRET_ACCESS_KEY": []byte(ec2.SecretKey)}
	},
	Proof: func(m iaas.Machine) []byte {
		token := ask(m, http.MethodPut, "/latest/api/token", "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		return ask(m, http.MethodGet, "/latest/dynamic/instance-identity/rsa2048", "X-Aws-Ec2-Metadata-Token", string(token))
	},
}

// GCE is the local GCE.
var GCE = Kind{
	Name: "gce", Launch: "instances.insert", List: "instances.aggregatedList", Small: "e2-micro", GPU: "g2-standard-4",
	New: func(boot iaas.Boot, addresses netip.Prefix) iaas.Cloud {
		return gce.New(gce.Options{Boot: boot, Key: Key(), Range: addresses})
	},
	Class: func(endpoint, secret string) infrav1.CellClassSpec {
		return infrav1.CellClassSpec{GCE: gce.ClassSpec(endpoint, secret), Images: images(gce.ImageAMD64, gce.ImageARM64)}
	},
	Credentials: func(known bool) map[string][]byte {
		key := map[bool]func() *rsa.PrivateKey{true: Key, false: OtherKey}[known]
		return map[string][]byte{"credentials.json": gce.Credentials(key())}
	},
	Proof: func(m iaas.Machine) []byte {
		const path = "/computeMetadata/v1/instance/service-accounts/default/identity?format=full&audience=" + metadata.Audience
		return ask(m, http.MethodGet, path, "Metadata-Flavor", "Google")
	},
}

func images(amd64, arm64 string) []infrav1.CellImage {
	image := func(architecture infrav1.Architecture, id string) infrav1.CellImage {
		return infrav1.CellImage{Architecture: architecture, ID: id, BundleURL: "https://example.com/bundle", BundleSHA256: strings.Repeat("0", 64)}
	}
	return []infrav1.CellImage{image("amd64", amd64), image("arm64", arm64)}
}

func ask(m iaas.Machine, method, path, header, value string) []byte {
	request, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set(header, value)
	m.Metadata.ServeHTTP(reply, request)
	return reply.Body.Bytes()
}
