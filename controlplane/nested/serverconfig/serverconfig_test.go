package serverconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api/v1alpha1"
)

func TestWhatWasStoredStaysReadable(t *testing.T) {
	g, ctx, at := NewWithT(t), t.Context(), value.DefaultContext("key")
	server := func(keys StorageKeys, settings v1alpha1.Encryption) value.Transformer {
		file, err := Encryption(keys, Encrypted(settings))
		path := filepath.Join(t.TempDir(), "file")
		g.Expect(os.WriteFile(path, file, 0o600), err).To(Succeed())
		config, err := encryptionconfig.LoadEncryptionConfig(ctx, path, false, "id")
		g.Expect(err).NotTo(HaveOccurred())
		return encryptionconfig.StaticTransformers(config.Transformers).TransformerForResource(schema.GroupResource{Resource: "configmaps"})
	}
	read := func(by value.Transformer, stored []byte) (string, error) {
		plain, _, err := by.TransformFromStorage(ctx, stored, at)
		return string(plain), err
	}
	ours, theirs, on := NewStorageKeys(), NewStorageKeys(), v1alpha1.Encryption{Resources: []string{"configmaps", "secrets"}}
	stored, err := server(ours, on).TransformToStorage(ctx, []byte("plain"), at)
	g.Expect(string(stored), err).NotTo(ContainSubstring("plain"))

	g.Expect(read(server(ours, on), []byte("plain"))).To(Equal("plain"))
	g.Expect(read(server(ours, v1alpha1.Encryption{}), stored)).To(Equal("plain"))
	g.Expect(read(server(ours, v1alpha1.Encryption{Disabled: true}), stored)).To(Equal("plain"))
	g.Expect(read(server(theirs, on), stored)).Error().To(HaveOccurred())
	g.Expect(read(server(NewStorageKeys().With(theirs.With(ours)), on), stored)).To(Equal("plain"), "a copy of a copy")

	fromCopy, err := server(theirs.With(ours), on).TransformToStorage(ctx, []byte("plain"), at)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(read(server(ours, on), fromCopy)).Error().To(HaveOccurred(), "a copy writes with its own key")
}

const custom = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Request\n  verbs: [create]\n"

func TestAuditLevels(t *testing.T) {
	for name, c := range map[string]struct {
		audit                *v1alpha1.Audit
		watched              bool
		user, verb, resource string
		want                 audit.Level
	}{
		"the default":                  {&v1alpha1.Audit{}, false, "someone", "get", "pods", audit.LevelMetadata},
		"a body":                       {&v1alpha1.Audit{Level: "RequestResponse"}, false, "someone", "create", "pods", audit.LevelRequestResponse},
		"but never a Secret's":         {&v1alpha1.Audit{Level: "RequestResponse"}, false, "someone", "create", "secrets", audit.LevelMetadata},
		"the control plane's reads":    {&v1alpha1.Audit{}, false, user.KubeScheduler, "list", "pods", audit.LevelNone},
		"a policy":                     {&v1alpha1.Audit{Policy: custom}, true, "someone", "create", "pods", audit.LevelRequest},
		"what it leaves out":           {&v1alpha1.Audit{Policy: custom}, false, "someone", "get", "pods", audit.LevelNone},
		"still counts for sleep":       {&v1alpha1.Audit{Policy: custom}, true, "someone", "get", "pods", audit.LevelMetadata},
		"the waker is spared the rest": {nil, true, user.APIServerUser, "update", "leases", audit.LevelNone},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			file, err := AuditPolicy(c.audit, c.watched)
			g.Expect(err).NotTo(HaveOccurred())
			loaded, err := policy.LoadPolicyFromBytes(file)
			g.Expect(err).NotTo(HaveOccurred())
			request := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: c.user}, Verb: c.verb, Resource: c.resource, ResourceRequest: true}
			g.Expect(policy.NewPolicyRuleEvaluator(loaded).EvaluatePolicyRule(request).Level).To(Equal(c.want))
		})
	}
}

func TestAnAuditPolicyAsPeopleSaveIt(t *testing.T) {
	g := NewWithT(t)
	parse := func(text string) ([]byte, error) { return AuditPolicy(&v1alpha1.Audit{Policy: text}, false) }
	clean, err := parse(custom)
	g.Expect(err).NotTo(HaveOccurred())
	for _, text := range []string{"\ufeff" + custom, strings.ReplaceAll("---\n"+custom, "\n", "\r\n"), "# ours\n---\n---\n" + custom + "---\n"} {
		g.Expect(parse(text)).To(Equal(clean), text)
	}
	for text, why := range map[string]string{
		"# nothing":                                   "empty",
		custom + "---\n" + custom:                     "more than one",
		custom + "  verb: get\n":                      "unknown field",
		strings.Replace(custom, "Request", "Loud", 1): "Loud",
	} {
		g.Expect(parse(text)).Error().To(MatchError(And(HavePrefix("spec.audit.policy: "), ContainSubstring(why))))
	}
}

func TestAuthentication(t *testing.T) {
	g, oidc := NewWithT(t), v1alpha1.OIDC{IssuerURL: "https://issuer.example", ClientID: "a: b"}
	g.Expect(Authentication(oidc, nil)).To(And(ContainSubstring("- 'a: b'"), ContainSubstring("claim: groups\n      prefix: 'oidc:'")))
	g.Expect(Authentication(oidc, []string{oidc.IssuerURL})).Error().To(MatchError(ContainSubstring("spec.oidc.issuerURL")))
	oidc.CertificateAuthority = "not PEM"
	g.Expect(Authentication(oidc, nil)).Error().To(MatchError(ContainSubstring("spec.oidc.certificateAuthority")))
}
