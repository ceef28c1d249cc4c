package gce

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	caller      = "node@" + Project + ".iam.gserviceaccount.com"
	accessToken = "local-access-token"
	keyID       = "local"
)

// Credentials returns the key file of the account that may call a cloud with that Key.
func Credentials(key *rsa.PrivateKey) []byte {
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	// A caller that has not been told the cloud's address finds no other here.
	file, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": caller, "private_key": string(private), "token_uri": "https://token.invalid/",
	})
	return file
}

// grant trades an assertion that the account has signed for an access token.
func (c *Cloud) grant(w http.ResponseWriter, r *http.Request) {
	var claims jwt.Claims
	assertion, err := jwt.ParseSigned(r.FormValue("assertion"), []jose.SignatureAlgorithm{jose.RS256})
	w.Header().Set("Content-Type", "application/json")
	if err != nil || assertion.Claims(c.options.Key.Public(), &claims) != nil || claims.Issuer != caller {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": "invalid_grant", "error_description": "Invalid JWT Signature."}`)
		return
	}
	_, _ = io.WriteString(w, `{"access_token": "`+accessToken+`", "token_type": "Bearer", "expires_in": 3599}`)
}

func (c *Cloud) keys(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: c.options.Key.Public(), KeyID: keyID, Algorithm: "RS256", Use: "sig"}}})
}

// Identity is what an instance identity token says.
type Identity struct {
	Audience, Project string
	// ID is ZONE/NAME. Without one, the token is in the standard format and names no instance.
	ID     string
	Issued time.Time
}

// Sign returns the token, which lasts an hour.
func (id Identity) Sign(key *rsa.PrivateKey) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: keyID}}, nil)
	if err != nil {
		return "", err
	}
	var more struct {
		Google map[string]map[string]string `json:"google,omitempty"`
	}
	if id.ID != "" {
		more.Google = map[string]map[string]string{"compute_engine": {"project_id": id.Project, "zone": path.Dir(id.ID), "instance_name": path.Base(id.ID)}}
	}
	return jwt.Signed(signer).Claims(more).Claims(jwt.Claims{
		Issuer: "https://accounts.google.com", Audience: jwt.Audience{id.Audience},
		IssuedAt: jwt.NewNumericDate(id.Issued), Expiry: jwt.NewNumericDate(id.Issued.Add(time.Hour)),
	}).Serialize()
}
