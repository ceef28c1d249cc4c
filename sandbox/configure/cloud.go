package configure

import (
	"errors"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/names"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/certs"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/ec2"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

const credentialsSecret = "local-cloud"

// Subnets are the local EC2's, in topology.Cells.
var Subnets = []ec2.Subnet{
	{ID: "subnet-0000000000000000a", Zone: ec2.Region + "a", Prefix: netip.MustParsePrefix("10.201.0.0/18")},
	{ID: "subnet-0000000000000000b", Zone: ec2.Region + "b", Prefix: netip.MustParsePrefix("10.201.64.0/18")},
}

// KubeletAuthorities is the file of the CAs that the API server verifies kubelets with: the cluster's and the cell node's.
func KubeletAuthorities(dir state.Dir) string { return dir.Config("kubelet-authorities.crt") }

func (c Cluster) writeCellCredentials(cluster *certs.Authority) error {
	node, err := c.writeAuthority("cell-node-ca", nil)
	if err != nil {
		return err
	}
	if err := os.WriteFile(KubeletAuthorities(c.Dir), slices.Concat(cluster.Cert, node.Cert), 0o644); err != nil {
		return err
	}
	_, err = c.writeAuthority("cloud-ca", map[string]certs.Subject{"cloud": {Name: "cloud", Hosts: []string{topology.Hub.String()}}})
	if err != nil {
		return err
	}
	identity, err := ec2.NewIdentity()
	if err != nil {
		return err
	}
	return c.writePair("cloud-identity", certs.Pair{Cert: []byte(identity.Certificate), Key: []byte(identity.Key)})
}

// CloudIdentity returns what the local cloud signs identity documents with.
func CloudIdentity(dir state.Dir) (ec2.Identity, error) {
	certificate, certificateErr := os.ReadFile(dir.Config("cloud-identity.crt"))
	key, keyErr := os.ReadFile(dir.Config("cloud-identity.key"))
	return ec2.Identity{Certificate: string(certificate), Key: string(key)}, errors.Join(certificateErr, keyErr)
}

// CellSecrets returns the cell node's CA, and the credentials that the classes name.
func CellSecrets(dir state.Dir, namespace string) ([]client.Object, error) {
	secret := func(name string, kind corev1.SecretType, data map[string][]byte) *corev1.Secret {
		return &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Type: kind, Data: data,
		}
	}
	certificate, certificateErr := os.ReadFile(dir.Config("cell-node-ca.crt"))
	key, keyErr := os.ReadFile(dir.Config("cell-node-ca.key"))
	google, err := GCEKey(dir)
	if err != nil {
		return nil, err
	}
	return []client.Object{
		secret(names.CellAuthority, corev1.SecretTypeTLS, map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}),
		secret(credentialsSecret, corev1.SecretTypeOpaque, map[string][]byte{
			"AWS_ACCESS_KEY_ID": []byte(ec2.AccessKey), "AWS_SECRET_ACCESS_KEY": []byte(ec2.SecretKey), "credentials.json": gce.Credentials(google),
		}),
	}, errors.Join(certificateErr, keyErr)
}

// CellClass returns the default class, which launches in the local cloud.
func CellClass(dir state.Dir, nodeAddress string) (*infrav1.CellClass, error) {
	ca, caErr := os.ReadFile(dir.Config("cloud-ca.crt"))
	identity, identityErr := CloudIdentity(dir)
	place := &infrav1.AWSCells{
		Region: ec2.Region, CredentialsSecret: credentialsSecret,
		Endpoint: "https://" + topology.Cloud.String(), EndpointCA: string(ca), IdentityCertificate: identity.Certificate,
	}
	for _, subnet := range Subnets {
		place.Subnets = append(place.Subnets, subnet.ID)
	}
	return &infrav1.CellClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: infrav1.GroupVersion.String(), Kind: "CellClass"},
		ObjectMeta: metav1.ObjectMeta{Name: infrav1.DefaultCellClass},
		Spec: infrav1.CellClassSpec{
			AWS: place, NodeAddress: nodeAddress,
			Images: []infrav1.CellImage{{
				Architecture: infrav1.Architecture(runtime.GOARCH),
				ID:           map[string]string{"amd64": ec2.ImageAMD64, "arm64": ec2.ImageARM64}[runtime.GOARCH],
				// The image is baked, so nothing is fetched.
				BundleURL: "https://bundle.invalid/", BundleSHA256: strings.Repeat("0", 64),
			}},
			Registries: []infrav1.CellRegistry{{Host: "_default", Mirrors: []string{"http://" + topology.Registry.String()}}},
			Limits:     infrav1.CellLimits{Cells: ptr.To[int32](100)},
		},
	}, errors.Join(caErr, identityErr)
}
