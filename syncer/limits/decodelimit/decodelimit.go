// Package decodelimit weighs what a tenant's API server says before it is decoded. Two bytes can stand for an empty pod, which
// takes over a thousand in memory, and a tenant's admin can have any API group answered by a server of their own.
package decodelimit

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// factor is how many times its length an answer may take in memory. Real objects stay under half of it.
	factor = 32
	// harmless is a length at which even the worst answer is small.
	harmless = 16 << 10
	// largestItem is at least the size of any struct that the API has in a list.
	largestItem = 1400
)

// ErrInflated is the error for an answer that is not decoded.
var ErrInflated = errors.New("the answer would take too much memory for its length")

var protobufPrefix = []byte("k8s\x00")

// Serializer returns one that refuses such answers. It reads no YAML, whose aliases can multiply anything.
func Serializer(next runtime.NegotiatedSerializer, types runtime.ObjectCreater) runtime.NegotiatedSerializer {
	return serializer{next, types}
}

type serializer struct {
	runtime.NegotiatedSerializer
	types runtime.ObjectCreater
}

func (s serializer) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(s.NegotiatedSerializer.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return info.MediaType != runtime.ContentTypeProtobuf && info.MediaType != runtime.ContentTypeJSON
	})
}

func (s serializer) DecoderToVersion(next runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{s.NegotiatedSerializer.DecoderToVersion(next, version), s.types}
}

type decoder struct {
	next  runtime.Decoder
	types runtime.ObjectCreater
}

func (d decoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if len(data) > harmless {
		if err := d.weigh(data); err != nil {
			return nil, nil, err
		}
	}
	return d.next.Decode(data, defaults, into)
}

func (d decoder) weigh(data []byte) error {
	budget := factor * len(data)
	if envelope, ok := bytes.CutPrefix(data, protobufPrefix); ok {
		var message runtime.Unknown
		if err := message.Unmarshal(envelope); err != nil {
			return err
		}
		empty, err := d.types.New(message.GroupVersionKind())
		if err != nil {
			return err
		}
		budget = spend(budget, reflect.TypeOf(empty).Elem(), message.Raw, maxDepth)
	} else {
		budget -= largestItem * jsonItems(data)
	}
	if budget < 0 {
		return ErrInflated
	}
	return nil
}

// jsonItems counts the items of all arrays.
func jsonItems(data []byte) (items int) {
	var open []byte
	for i, quoted := 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			open = append(open, c)
			fallthrough
		case c == ',' && len(open) > 0:
			if open[len(open)-1] == '[' {
				items++
			}
		case (c == ']' || c == '}') && len(open) > 0:
			open = open[:len(open)-1]
		}
	}
	return items
}
