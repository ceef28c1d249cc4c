package agent

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"time"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

const localCredential = runDir + "/local.pem"

var kubeletAddress = netip.MustParseAddrPort("127.0.0.1:10250")

func (c *cell) serveFacade(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: c.api, TLSConfig: c.local.Mutual(), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.ServeTLS(listener, "", "")
}

// kubeletProxy speaks HTTP/1.1, which exec, attach and port-forward upgrade from.
func (c *cell) kubeletProxy() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: kubeletAddress.String()}) },
		Transport:     &http.Transport{TLSClientConfig: c.local.Mutual(), DisableCompression: true, IdleConnTimeout: time.Minute},
		FlushInterval: -1,
		ModifyResponse: func(response *http.Response) error {
			upgradeproxy.ReadToEnd(response)
			return nil
		},
	}
}
