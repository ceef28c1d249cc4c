package gce

import (
	"context"
	"errors"
	"fmt"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud/gce/metadata"
)

// maxProof is several times the size of a real proof, and limits what an unauthenticated caller can send.
const maxProof = 8 << 10

func newVerifier(ctx context.Context, keys string) *oidc.IDTokenVerifier {
	return oidc.NewVerifier("https://accounts.google.com", oidc.NewRemoteKeySet(ctx, keys), &oidc.Config{ClientID: metadata.Audience})
}

// Identify implements cloud.Cloud. The proof is an instance identity token in the full format.
func (p *provider) Identify(proof []byte) (string, error) {
	if len(proof) > maxProof {
		return "", errors.New("the identity token is too long")
	}
	// The client that fetches Google's keys has a timeout.
	token, err := p.verifier.Verify(context.Background(), string(proof))
	if err != nil {
		return "", fmt.Errorf("the identity token is not good: %s", p.scrub(err.Error()))
	}
	var claims struct {
		Google struct {
			VM struct {
				Project string `json:"project_id"`
				Zone    string `json:"zone"`
				Name    string `json:"instance_name"`
			} `json:"compute_engine"`
		} `json:"google"`
	}
	// Google signs for every project, and anyone can give a VM of their own any name.
	vm := &claims.Google.VM
	if token.Claims(&claims) != nil || vm.Project != p.spec.Project || vm.Name == "" {
		return "", errors.New("the identity token names no VM of the class's project")
	}
	return vm.Zone + "/" + vm.Name, nil
}
