// Command oidc-issuer serves Zitadel's OpenID provider over TLS, with its example's users and login page.
//
//	oidc-issuer ADDRESS CERT KEY
package main

import (
	"log"
	"log/slog"
	"net/http"
	"os"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: oidc-issuer ADDRESS CERT KEY")
	}
	issuer := "https://" + os.Args[1]
	storage.RegisterClients(storage.WebClient("kubernetes", "secret", issuer+"/done"))
	router := exampleop.SetupServer(issuer, storage.NewStorage(storage.NewUserStore(issuer)), slog.Default(), false)
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], router))
}
