package authorizer

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
)

func TestOnlyProbesAdminsAndTheControllerManagerAreAllowed(t *testing.T) {
	const secrets = `"resourceAttributes":{"verb":"list","resource":"secrets"}`
	const controller = `"groups":["system:serviceaccounts:kube-system"],`
	for spec, want := range map[string]bool{
		`"user":"system:anonymous","nonResourceAttributes":{"verb":"get","path":"/readyz"}`:  true,
		`"user":"system:anonymous","nonResourceAttributes":{"verb":"get","path":"/livez"}`:   true,
		`"user":"system:anonymous","nonResourceAttributes":{"verb":"get","path":"/version"}`: false,
		`"user":"system:anonymous","nonResourceAttributes":{"verb":"post","path":"/readyz"}`: false,
		`"user":"system:anonymous",` + secrets:                                               false,
		`"user":"a","groups":["system:authenticated"],` + secrets:                            false,
		`"user":"a","groups":["nested:cluster-admins"],` + secrets:                           true,
		`"user":"system:kube-controller-manager",` + secrets:                                 true,
		controller + `"nonResourceAttributes":{"verb":"get","path":"/apis/apps/v1"}`:         true,
		controller + `"nonResourceAttributes":{"verb":"get","path":"/metrics"}`:              false,
		controller + secrets: false,
		``:                   false,
	} {
		g, reply := NewWithT(t), httptest.NewRecorder()
		body := strings.NewReader(`{"status":{"allowed":true},"spec":{` + spec + `}}`)
		Review(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body))
		var review authorizationv1.SubjectAccessReview
		g.Expect(json.Unmarshal(reply.Body.Bytes(), &review)).To(Succeed())
		g.Expect(review.Status.Allowed).To(Equal(want), spec)
	}
}

func TestOneCallerUsesUpOnlyItsOwnShare(t *testing.T) {
	g, handler := NewWithT(t), limited(0, 2)
	ask := func(from string) int {
		reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("{}"))
		request.RemoteAddr = from
		handler.ServeHTTP(reply, request)
		return reply.Code
	}
	g.Expect([]int{ask("192.0.2.1:1"), ask("192.0.2.1:2"), ask("192.0.2.1:3"), ask("192.0.2.2:1")}).
		To(Equal([]int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests, http.StatusOK}))
}
