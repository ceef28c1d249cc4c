package translate

import (
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/mapping"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/text"
)

// MaxMessage bounds a message for the tenant, so that an event which quotes a huge object is not rejected in turn.
const MaxMessage = 2048

// Reword puts the tenant's names into a message from the super cluster about one of the tenant's namespaces.
func (s Settings) Reword(namespace, message string) string {
	return strings.NewReplacer(s.Namespace(namespace), namespace, mapping.Data(mapping.RootCA), mapping.RootCA).Replace(message)
}

// Explain turns an error about one of the tenant's namespaces into a message for the tenant.
func (s Settings) Explain(namespace string, err error) string {
	return text.Clip(s.Reword(namespace, err.Error()), MaxMessage)
}
