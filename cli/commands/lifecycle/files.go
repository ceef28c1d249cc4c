package lifecycle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	cliresource "k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cli/cmdutil"
	controlplanev1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

// maxFileSize is far more than a NestedBackup or a certificate takes.
const maxFileSize = 1 << 20

var errFileTooLarge = errors.New("over 1 MiB")

// readTextFile returns the content of a file or pipe as UTF-8. A byte order mark selects UTF-16, in which PowerShell saves
// a command's output.
func readTextFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is %w", name, errFileTooLarge)
	}
	return text, nil
}

// readBackupFile returns the one NestedBackup in a file of YAML or JSON. It may be the only item of a List.
func readBackupFile(name string) (*controlplanev1.NestedBackup, error) {
	// The builder could open the file, but would read a whole archive that was given by mistake.
	text, err := readTextFile(name)
	if errors.Is(err, errFileTooLarge) {
		return nil, fmt.Errorf("%w: it should hold a NestedBackup, not the archive", err)
	}
	if err != nil {
		return nil, err
	}
	errNotOne := fmt.Errorf("%s must hold one NestedBackup, as 'kubectl get nestedbackup NAME -o yaml' prints it", name)
	found, err := cliresource.NewLocalBuilder().
		WithScheme(cmdutil.Scheme, cmdutil.Scheme.PrioritizedVersionsAllGroups()...).
		Stream(bytes.NewReader(text), name).
		Flatten().Do().Infos()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotOne, err)
	}
	if len(found) != 1 {
		return nil, errNotOne
	}
	backup, ok := found[0].Object.(*controlplanev1.NestedBackup)
	if !ok {
		return nil, errNotOne
	}
	return backup, nil
}

// readKubeconfigFile returns the current context of a user's kubeconfig, with the content of the files that it names.
func readKubeconfigFile(name string) (*api.Config, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: name}).Load()
	if err != nil {
		return nil, err
	}
	if err := api.MinifyConfig(config); err != nil {
		return nil, err
	}
	if err := api.FlattenConfig(config); err != nil {
		return nil, err
	}
	current := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil || len(cluster.CertificateAuthorityData) == 0 || (user.Token == "" && len(user.ClientKeyData) == 0) {
		return nil, errors.New("it must have a CA, and a client certificate or a token: the syncer runs no login program")
	}
	return config, nil
}

// readClientCertificateFile returns the certificates in a PEM file, without any key that the file also holds.
func readClientCertificateFile(name string) ([]byte, error) {
	text, err := readTextFile(name)
	if err != nil {
		return nil, err
	}
	certs, err := certutil.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("error reading %s: %w", name, err)
	}
	if certs[0].IsCA {
		return nil, errors.New("it is a CA's, and the vn-agent knows an API server by its own")
	}
	return certutil.EncodeCertificates(certs...)
}
