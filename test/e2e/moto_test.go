//go:build e2e && moto

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox/topology"
)

const (
	motoURL  = "http://127.0.0.1:5055"
	motoRole = "arn:aws:iam::123456789012:role/uploader"
)

// uploader trades its token for the role's credentials, as AWS's SDKs do, and tries two buckets.
const uploader = `set -e
answer=$(` + curl + `--fail-with-body "$ENDPOINT" -d Action=AssumeRoleWithWebIdentity -d Version=2011-06-15 -d RoleSessionName=job \
	--data-urlencode "RoleArn=$AWS_ROLE_ARN" --data-urlencode "WebIdentityToken@$AWS_WEB_IDENTITY_TOKEN_FILE") || { echo "$answer"; exit 1; }
field() { echo "$answer" | sed -n "s|.*<$1>\(.*\)</$1>.*|\1|p"; }
for bucket in results other; do
	` + curl + `-o /dev/null -w "$bucket %{http_code}\n" -X PUT -H "Content-Type: text/plain" --data-binary hello "$ENDPOINT/$bucket/greeting" \
		--aws-sigv4 aws:amz:us-east-1:s3 --user "$(field AccessKeyId):$(field SecretAccessKey)" \
		-H "X-Amz-Security-Token: $(field SessionToken)" -H "X-Amz-Content-Sha256: $(printf hello | sha256sum | cut -d ' ' -f 1)"
done
exit`

// askMoto makes a call that is not signed. The service's name only routes it.
func askMoto(service, method, path, body string) (string, error) {
	request, err := http.NewRequest(method, motoURL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if service != "" {
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=admin/20260101/us-east-1/"+service+"/aws4_request")
	}
	if service == "iam" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}

// trustNext has moto check the signature and the policy of every call after so many.
func trustNext(count string) error {
	_, err := askMoto("", http.MethodPost, "/moto-api/reset-auth", count)
	return err
}

// startMoto makes two buckets, and a role that may write to one.
func startMoto(t *testing.T) {
	g := NewWithT(t)
	g.Expect(os.Getenv("MOTO_SERVER")).NotTo(BeEmpty(), "MOTO_SERVER is not set: run make test-moto")
	cmd := exec.CommandContext(t.Context(), os.Getenv("MOTO_SERVER"), "--host", "127.0.0.1", "--port", "5055")
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Wait() })
	g.Eventually(askMoto).WithArguments("s3", http.MethodPut, "/results", "").Should(ContainSubstring("results"))
	g.Expect(askMoto("s3", http.MethodPut, "/other", "")).To(ContainSubstring("other"))
	policy := func(statement string) []string {
		return []string{`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", ` + statement + `}]}`}
	}
	for _, call := range []url.Values{
		{"Action": {"CreateRole"}, "AssumeRolePolicyDocument": policy(`"Action": "sts:AssumeRoleWithWebIdentity", "Principal": {"Federated": "*"}`)},
		{"Action": {"PutRolePolicy"}, "PolicyName": {"write"}, "PolicyDocument": policy(`"Action": "s3:PutObject", "Resource": "arn:aws:s3:::results/*"`)},
	} {
		g.Expect(askMoto("iam", http.MethodPost, "/", call.Encode()+"&Version=2010-05-08&RoleName=uploader")).Error().NotTo(HaveOccurred())
	}
	g.Expect(trustNext("0")).To(Succeed())
}

// beforeMoto does the one thing of AWS's that moto does not: it verifies a web identity token, and holds it to a subject.
func beforeMoto(t *testing.T, verify func(token string) (*oidc.IDToken, error), subject string) string {
	g := NewWithT(t)
	target, _ := url.Parse(motoURL)
	moto := httputil.NewSingleHostReverseProxy(target)
	listener, err := net.Listen("tcp", net.JoinHostPort(topology.Outside.String(), "0"))
	g.Expect(err).NotTo(HaveOccurred())
	var oneAtATime sync.Mutex
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if r.Method != http.MethodPost {
			moto.ServeHTTP(w, r)
			return
		}
		if token, err := verify(r.FormValue("WebIdentityToken")); err != nil || token.Subject != subject {
			http.Error(w, fmt.Sprint("AccessDenied ", err), http.StatusForbidden)
			return
		}
		g.Expect(trustNext("1")).To(Succeed())
		form := r.PostForm.Encode()
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(form)), int64(len(form))
		moto.ServeHTTP(w, r)
		g.Expect(trustNext("0")).To(Succeed())
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestMotoTakesACellsWriteWithItsOwnToken(t *testing.T) {
	g, namespace, dir := NewWithT(t), superNamespace(t), t.TempDir()
	startMoto(t)
	site := httptest.NewTLSServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	own, err := createTenant(t.Context(), namespace, "federated", "--issuer", site.URL)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(super.kubectl(t.Context(), "nested", "issuer", "federated", "-n", namespace, "--output-dir", dir)).Error().NotTo(HaveOccurred())
	s, ctx := newSpace(t, own), oidc.ClientContext(t.Context(), site.Client())
	provider, err := oidc.NewProvider(ctx, site.URL)
	s.Expect(err).NotTo(HaveOccurred())
	endpoint := beforeMoto(t, func(token string) (*oidc.IDToken, error) {
		return provider.Verifier(&oidc.Config{ClientID: "sts.amazonaws.com"}).Verify(ctx, token)
	}, "system:serviceaccount:"+s.namespace+":uploader")

	s.create(&corev1.ServiceAccount{ObjectMeta: s.named("uploader")})
	run := func(account string) string {
		pod := s.cellPod(account, agnhost, uploader)
		main := &pod.Spec.Containers[0]
		main.Env = []corev1.EnvVar{{Name: "ENDPOINT", Value: endpoint}, {Name: "AWS_ROLE_ARN", Value: motoRole}, {Name: "AWS_WEB_IDENTITY_TOKEN_FILE", Value: "/aws/token"}}
		pod.Spec.ServiceAccountName, main.VolumeMounts = account, []corev1.VolumeMount{{Name: "aws", MountPath: "/aws"}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "aws", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "sts.amazonaws.com", Path: "token"}}},
		}}}}
		return s.runJob(pod)
	}
	allowed, refused := run("uploader"), run("default")
	s.Eventually(s.logs(refused, corev1.PodLogOptions{})).Should(ContainSubstring("AccessDenied"))
	s.awaitJob("uploader")
	s.Expect(s.logs(allowed, corev1.PodLogOptions{})()).To(Equal("results 200\nother 403\n"))
	s.Expect(trustNext("inf")).To(Succeed())
	s.Expect(askMoto("s3", http.MethodGet, "/results/greeting", "")).To(Equal("hello"))
}
