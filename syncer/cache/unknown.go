package cache

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
	baseversion "k8s.io/component-base/version"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer/limits/decodelimit"
)

// releaseTTL is how long a server's version is trusted. A cache outlives an upgrade of its server.
const releaseTTL = 10 * time.Second

// knownRelease is the release of Kubernetes whose types this program has.
var knownRelease = utilversion.MustParseGeneric(baseversion.DefaultKubeBinaryVersion)

var strictJSON = decodelimit.Serializer(scheme.Codecs.WithoutConversion(), scheme.Scheme).DecoderToVersion(
	jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme.Scheme, scheme.Scheme, jsonserializer.SerializerOptions{Strict: true}), nil)

// fieldError is how the strict decoder names a field.
type fieldError interface {
	error
	FieldPath() string
}

// CheckKnown refuses an object whose spec has a field that is newer than this program, which the cache has silently
// dropped. It reads the object again only from a server that may have such fields.
func (s Store[T]) CheckKnown(ctx context.Context, obj T) error {
	if !s.c.mayBeNewer(ctx) {
		return nil
	}
	data, err := s.c.request(s.c.api.Get(), obj.GetNamespace()).Name(obj.GetName()).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return s.c.client.markTenantError(err)
	}
	_, _, err = strictJSON.Decode(data, nil, s.c.typ.New())
	strict, ok := runtime.AsStrictDecodingError(err)
	if !ok {
		return err
	}
	var unknown []string
	for _, failure := range strict.Errors() {
		if field, ok := errors.AsType[fieldError](failure); ok && strings.HasPrefix(field.FieldPath(), "spec.") {
			unknown = append(unknown, field.FieldPath())
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return policy.Refuse("%s: the syncer knows Kubernetes up to %s, and cannot pass this on; remove it, or ask for a newer provider",
		strings.Join(unknown, ", "), knownRelease)
}

// mayBeNewer reports whether the server is of a later release than knownRelease, or does not say which it is.
func (c *Cache) mayBeNewer(ctx context.Context) bool {
	if seen := c.releaseCheckedAt.Load(); seen != nil && c.client.clock.Since(*seen) < releaseTTL {
		return false
	}
	var info apiversion.Info
	data, err := c.api.Get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil || json.Unmarshal(data, &info) != nil {
		return true
	}
	release, err := utilversion.ParseMajorMinor(info.GitVersion)
	if err != nil || release.GreaterThan(knownRelease) {
		return true
	}
	c.releaseCheckedAt.Store(new(c.client.clock.Now()))
	return false
}
