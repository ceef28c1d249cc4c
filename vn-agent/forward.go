package vnagent

import (
	"context"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"k8s.io/streaming/pkg/httpstream"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/upgradeproxy"
)

const webSocketProtocol = "Sec-Websocket-Protocol"

// The headers that the vn-agent passes on. Any other header from the caller could change how the super API server
// authenticates the request.
var (
	upgradeHeaders = []string{
		httpstream.HeaderConnection, httpstream.HeaderUpgrade, httpstream.HeaderProtocolVersion,
		"Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Extensions", "Sec-Websocket-Accept", webSocketProtocol,
	}
	answerHeaders = slices.Concat(upgradeHeaders, []string{"Content-Type"})
)

// forward proxies a request to the same subresource of the pod's copy. It does not translate streams, so every version
// of the protocols works, with its exit codes.
//
// It uses ReverseProxy because apimachinery's UpgradeAwareHandler passes an error on unread, with the super cluster's
// names in it.
func (a *agent) forward(to subresource) handler {
	return func(w http.ResponseWriter, r *http.Request, caller mapping.Tenant) error {
		pod, err := a.requestedPod(r, caller)
		if err != nil {
			return err
		}
		if to.upgrade && !httpstream.IsUpgradeRequest(r) {
			return refuse(http.StatusBadRequest, "%s needs an upgrade to WebSocket or SPDY", to.name)
		}
		query, err := to.query(r.URL.Query())
		if err != nil {
			return err
		}
		if container := r.PathValue("container"); container != "" {
			query.Set("container", container)
		}
		target := pod.cluster.api.RESTClient().Get().Namespace(pod.super.Namespace).Resource("pods").Name(pod.super.Name).SubResource(to.name).URL()
		target.RawQuery = query.Encode()

		proxy := httputil.ReverseProxy{
			Transport:     pod.cluster.streams,
			FlushInterval: -1,
			ErrorHandler:  writeError,
			Rewrite: func(p *httputil.ProxyRequest) {
				out, header := p.Out, http.Header{}
				if to.upgrade {
					header = withoutBearerProtocol(only(out.Header, upgradeHeaders))
				}
				out.URL, out.Host, out.Header = target, "", header
				out.Body, out.ContentLength, out.TransferEncoding, out.Trailer = nil, 0, nil, nil
			},
			ModifyResponse: func(response *http.Response) error {
				if response.StatusCode >= http.StatusMultipleChoices {
					return refusalFrom(response, pod)
				}
				response.Header = only(response.Header, answerHeaders)
				switch {
				case response.StatusCode != http.StatusSwitchingProtocols:
					response.Body = &interruptedLog{ReadCloser: response.Body, streamCtx: a.streamCtx}
				case to.command:
					upgradeproxy.ReportInterruption(a.streamCtx, response)
				default:
					upgradeproxy.ReadToEnd(response)
				}
				return nil
			},
		}
		// A command's request is not cancelled, because its client must first be sent the failure status.
		if !to.command {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(a.streamCtx, cancel)()
			r = r.WithContext(ctx)
		}
		proxy.ServeHTTP(w, r)
		return nil
	}
}

func only(header http.Header, names []string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		for _, value := range header.Values(name) {
			kept.Add(name, value)
		}
	}
	return kept
}

// withoutBearerProtocol removes the WebSocket subprotocol that an API server reads as an Authorization header.
func withoutBearerProtocol(header http.Header) http.Header {
	var kept []string
	for protocol := range strings.SplitSeq(strings.Join(header.Values(webSocketProtocol), ","), ",") {
		if protocol = strings.TrimSpace(protocol); protocol != "" && !strings.HasPrefix(protocol, "base64url.bearer.authorization.k8s.io.") {
			kept = append(kept, protocol)
		}
	}
	header.Del(webSocketProtocol)
	if len(kept) > 0 {
		header.Set(webSocketProtocol, strings.Join(kept, ", "))
	}
	return header
}
