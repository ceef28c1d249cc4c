package engine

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

// versionLife is how long a server's version is believed. An upgrade starts no new session.
const versionLife = 10 * time.Second

// knownRelease is the release of Kubernetes whose types this program has.
var knownRelease = utilversion.MustParseGeneric(baseversion.DefaultKubeBinaryVersion)

var strictJSON = decodelimit.Serializer(scheme.Codecs.WithoutConversion(), scheme.Scheme).DecoderToVersion(
	jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme.Scheme, scheme.Scheme, jsonserializer.SerializerOptions{Strict: true}), nil)

// fieldError is how the strict decoder names a field.
type fieldError interface {
	error
	FieldPath() string
}

// CheckKnown refuses an object whose spec has a field that is newer than this program, which the cache has dropped
// unseen. It reads the object again only from a server that may have such fields.
func (s Store[T]) CheckKnown(ctx context.Context, obj T) error {
	if !s.s.mayBeNewer(ctx) {
		return nil
	}
	data, err := s.at(s.s.api.Get(), obj.GetNamespace()).Name(obj.GetName()).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return s.s.attribute(err)
	}
	_, _, err = strictJSON.Decode(data, nil, s.s.empty())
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

// mayBeNewer is also true for a server that does not say which release it is.
func (s *store) mayBeNewer(ctx context.Context) bool {
	if seen := s.notNewer.Load(); seen != nil && time.Since(*seen) < versionLife {
		return false
	}
	var info apiversion.Info
	data, err := s.api.Get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil || json.Unmarshal(data, &info) != nil {
		return true
	}
	release, err := utilversion.ParseMajorMinor(info.GitVersion)
	if err != nil || release.GreaterThan(knownRelease) {
		return true
	}
	s.notNewer.Store(new(time.Now()))
	return false
}
