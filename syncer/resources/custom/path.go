package custom

import (
	"fmt"
	"strings"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/policy"
)

// object is a JSON object. Only the CRD knows the types of its values.
type object = map[string]any

// omit is what an edit returns to have something left out.
type omit int

const (
	omitValue omit = iota
	// omitItem leaves out the innermost list item that holds the value, or the value if no list does.
	omitItem
)

// edit returns what is to stand in place of a value. At is the value's path, with indexes.
type edit func(at string, value any) (any, error)

// rewrite edits in place each value that a path leads to. It is an error if the object has another shape than the path,
// as a check that is written wrongly must not let everything pass.
func rewrite(obj object, path string, change edit) error {
	_, _, err := descend(obj, "", strings.Split(strings.ReplaceAll(path, "[*]", ".*"), "."), false, change)
	return err
}

// descend returns the new value, or that it is to be left out.
func descend(value any, at string, steps []string, inList bool, change edit) (any, bool, error) {
	if value == nil {
		return nil, false, nil
	}
	if len(steps) == 0 {
		changed, err := change(at, value)
		_, omitted := changed.(omit)
		return changed, omitted, err
	}
	if steps[0] == "*" {
		items, ok := value.([]any)
		if !ok {
			return nil, false, misshapen(at, "a list")
		}
		kept := make([]any, 0, len(items))
		for i, item := range items {
			changed, omitted, err := descend(item, fmt.Sprintf("%s[%d]", at, i), steps[1:], true, change)
			if err != nil {
				return nil, false, err
			}
			if !omitted {
				kept = append(kept, changed)
			}
		}
		return kept, false, nil
	}
	fields, ok := value.(object)
	if !ok {
		return nil, false, misshapen(at, "an object")
	}
	changed, omitted, err := descend(fields[steps[0]], strings.TrimPrefix(at+"."+steps[0], "."), steps[1:], inList, change)
	switch {
	case err != nil:
		return nil, false, err
	case omitted && inList && changed == omitItem:
		return omitItem, true, nil
	case omitted:
		delete(fields, steps[0])
	case changed != nil:
		fields[steps[0]] = changed
	}
	return fields, false, nil
}

func misshapen(at, want string) error {
	return policy.Refuse("%s: the profile expects %s here", at, want)
}
