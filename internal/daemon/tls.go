package daemon

import "crypto/tls"

// TLS is what the --tls flags ask of a server.
type TLS []func(*tls.Config)

// Apply changes a server's settings and returns them. It never lowers their least version.
func (t TLS) Apply(config *tls.Config) *tls.Config {
	least := config.MinVersion
	for _, set := range t {
		set(config)
	}
	config.MinVersion = max(config.MinVersion, least)
	return config
}
