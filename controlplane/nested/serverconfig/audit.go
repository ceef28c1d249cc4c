package serverconfig

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/waker"
)

// AuditPolicy returns the one policy that serves both the audit log, if there is one, and the waker, if it is watching.
func AuditPolicy(audit *v1alpha1.Audit, watched bool) ([]byte, error) {
	p := &auditv1.Policy{
		TypeMeta:   metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		OmitStages: []auditv1.Stage{auditv1.StageRequestReceived},
	}
	switch {
	case audit != nil && audit.Policy != "":
		var err error
		if p, err = parsePolicy(audit.Policy); err != nil {
			return nil, fmt.Errorf("spec.audit.policy: %w", err)
		}
	case audit != nil:
		p.Rules = rulesOf(auditv1.Level(cmp.Or(audit.Level, string(auditv1.LevelMetadata))))
	}
	if watched {
		p.Rules = append(p.Rules, auditv1.PolicyRule{Level: auditv1.LevelNone, Users: waker.Machines}, auditv1.PolicyRule{Level: auditv1.LevelMetadata})
	}
	return yaml.Marshal(p)
}

func rulesOf(level auditv1.Level) []auditv1.PolicyRule {
	own := []string{user.APIServerUser, user.KubeControllerManager, user.KubeScheduler}
	return []auditv1.PolicyRule{
		{Level: auditv1.LevelNone, Users: own, Verbs: []string{"get", "list", "watch"}},
		{Level: auditv1.LevelNone, Users: own, Resources: []auditv1.GroupResources{{Group: "coordination.k8s.io"}}},
		{Level: auditv1.LevelNone, NonResourceURLs: []string{"/healthz*", "/livez*", "/readyz*"}},
		{Level: auditv1.LevelMetadata, Resources: []auditv1.GroupResources{
			{Resources: []string{"secrets", "configmaps", "serviceaccounts/token"}},
			{Group: "authentication.k8s.io", Resources: []string{"tokenreviews"}},
		}},
		{Level: level},
	}
}

// parsePolicy refuses here what would keep an API server from starting.
func parsePolicy(text string) (*auditv1.Policy, error) {
	var found *auditv1.Policy
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(trimBOM(text))))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var p *auditv1.Policy
		if err := cmp.Or(err, yaml.UnmarshalStrict(document, &p)); err != nil {
			return nil, err
		}
		if p != nil && found != nil {
			return nil, errors.New("it holds more than one document")
		}
		found = cmp.Or(found, p)
	}
	if found == nil {
		return nil, errors.New("it is empty")
	}
	clean, err := yaml.Marshal(found)
	if err == nil {
		_, err = policy.LoadPolicyFromBytes(clean)
	}
	return found, err
}

// trimBOM drops the byte order mark that some editors save.
func trimBOM(text string) []byte { return bytes.TrimPrefix([]byte(text), []byte("\ufeff")) }
