package configure

import (
	"crypto/rsa"
	"errors"
	"runtime"

	"k8s.io/client-go/util/keyutil"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/gce"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/state"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

// GCEKey returns the local GCE's signing key, which the local EC2 uses too.
func GCEKey(dir state.Dir) (*rsa.PrivateKey, error) {
	parsed, err := keyutil.PrivateKeyFromFile(dir.Config("cloud-identity.key"))
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return nil, errors.Join(errors.New("the local cloud has no RSA key"), err)
	}
	return key, nil
}

// GCEClass returns the class "gce": the default one, but in the local GCE.
func GCEClass(standard *infrav1.CellClass) *infrav1.CellClass {
	class := standard.DeepCopy()
	class.Name, class.Spec.AWS, class.Spec.GCE = "gce", nil, gce.ClassSpec("https://"+topology.GCE.String(), credentialsSecret)
	class.Spec.GCE.EndpointCA = standard.Spec.AWS.EndpointCA
	class.Spec.Images[0].ID = map[string]string{"amd64": gce.ImageAMD64, "arm64": gce.ImageARM64}[runtime.GOARCH]
	return class
}
