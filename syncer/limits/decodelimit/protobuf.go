package decodelimit

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxDepth is as for JSON. A schema can hold itself, and the generated decoders recurse with no bound.
const maxDepth = 10000

// field is what one occurrence of a message's field makes the decoder allocate, and the struct that it holds, if any.
type field struct {
	cost    int
	message reflect.Type
}

// layouts has a map[protowire.Number]field for each struct or map.
var layouts sync.Map

// spend returns what is left of a budget of memory once a message is decoded. It stops at a negative one.
func spend(budget int, message reflect.Type, data []byte, depth int) int {
	if depth == 0 {
		return -1
	}
	for fields := layout(message); len(data) > 0 && budget >= 0; {
		number, wire, tag := protowire.ConsumeTag(data)
		if tag < 0 {
			return -1
		}
		length := protowire.ConsumeFieldValue(number, wire, data[tag:])
		if length < 0 {
			return -1
		}
		f := fields[number]
		budget -= f.cost
		if f.message != nil && wire == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(data[tag:])
			budget = spend(budget, f.message, content, depth-1)
		}
		data = data[tag+length:]
	}
	return budget
}

func layout(message reflect.Type) map[protowire.Number]field {
	if known, ok := layouts.Load(message); ok {
		return known.(map[protowire.Number]field)
	}
	fields := map[protowire.Number]field{}
	if message.Kind() == reflect.Map {
		// Each entry is a message, with the value as its second field.
		fields[2] = fieldOf(message.Elem())
	} else {
		for f := range message.Fields() {
			if tag := strings.Split(f.Tag.Get("protobuf"), ","); len(tag) > 1 {
				number, _ := strconv.ParseInt(tag[1], 10, 32)
				fields[protowire.Number(number)] = fieldOf(f.Type)
			}
		}
	}
	layouts.Store(message, fields)
	return fields
}

func fieldOf(t reflect.Type) field {
	switch t.Kind() {
	case reflect.Struct:
		return field{message: t}
	case reflect.Map:
		return field{int(t.Key().Size() + t.Elem().Size()), t}
	case reflect.Pointer, reflect.Slice:
		return field{int(t.Elem().Size()), fieldOf(t.Elem()).message}
	}
	return field{}
}
