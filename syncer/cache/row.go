package cache

import (
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// row is one version of an object. A built-in type is kept as compressed protobuf, which takes a fraction of the memory
// and gives the garbage collector nothing to scan.
type row struct {
	name    toolscache.ObjectName
	version uint64
	packed  []byte
	// whole is set instead of packed for a type that has no protobuf.
	whole *client.Object
	// recent is the decoded object. It lasts until the next garbage collection, which is long enough for most work on a
	// change. The table's recentMu guards it.
	recent weak.Pointer[client.Object]
}

type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
	Unmarshal([]byte) error
}

// scratch holds buffers for the forms of an object between decoded and packed.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

func pack(obj client.Object) *row {
	r := &row{name: toolscache.MetaObjectToName(obj), version: Version(obj)}
	if m, ok := obj.(message); ok {
		if packed, err := encode(m); err == nil {
			r.packed, r.recent = packed, weak.Make(&obj)
			return r
		}
	}
	r.whole = &obj
	return r
}

func encode(m message) ([]byte, error) {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	size := m.Size()
	*buffer = slices.Grow((*buffer)[:0], size+s2.MaxEncodedLen(size))
	plain, spare := (*buffer)[:size], (*buffer)[size:cap(*buffer)]
	written, err := m.MarshalToSizedBuffer(plain)
	if err != nil {
		return nil, err
	}
	return slices.Clone(s2.Encode(spare, plain[size-written:])), nil
}

// decode takes what encode has returned. The message keeps no part of the buffer.
func decode(packed []byte, into message) {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	var err error
	*buffer, err = s2.Decode(*buffer, packed)
	utilruntime.Must(err)
	utilruntime.Must(into.Unmarshal(*buffer))
}
