package gce

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strings"
)

// A label may have neither the dots nor the slash of the keys that are used elsewhere.
const (
	labelPrefix = "nested-cell-"
	ownerLabel  = labelPrefix + "owner"
	classLabel  = labelPrefix + "class"
	tenantLabel = labelPrefix + "tenant"
	cellLabel   = labelPrefix + "name"
	// peersLabel has the range that the VM was launched in, which the class may no longer name.
	peersLabel = labelPrefix + "peers"
)

var (
	labelKey   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValue = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

func checkLabels(tags map[string]string) error {
	var worst string
	for key, value := range tags {
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) || strings.HasPrefix(key, labelPrefix) {
			worst = max(worst, fmt.Sprintf("%.64q: %.64q", key, value))
		}
	}
	if worst != "" {
		return fmt.Errorf("spec.tags: %s is no GCE label: use at most 63 of a-z, 0-9, _ and -, and no key under %s", worst, labelPrefix)
	}
	return nil
}

// classValue returns the class's name as a label value. It is unique, because no name has an underscore.
func (p *provider) classValue() string { return strings.ReplaceAll(p.class.Name, ".", "_") }

func (p *provider) labels(cell, tenant string, peers netip.Prefix) map[string]string {
	all := map[string]string{
		ownerLabel: p.owner, classLabel: p.classValue(), cellLabel: cell,
		peersLabel: strings.NewReplacer(".", "-", "/", "_").Replace(peers.String()),
	}
	if tenant != "" {
		all[tenantLabel] = tenant
	}
	maps.Copy(all, p.class.Spec.Tags)
	return all
}

func peersOf(labels map[string]string) string {
	return strings.NewReplacer("-", ".", "_", "/").Replace(labels[peersLabel])
}
