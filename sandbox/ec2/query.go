package ec2

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// query is a request in EC2's Query format, which numbers the members of a list from 1: Name.1, Name.2.Field.
type query url.Values

func (q query) get(name string) string { return url.Values(q).Get(name) }

func (q query) has(name string) bool { return url.Values(q).Has(name) }

func (q query) number(name string) int {
	n, _ := strconv.Atoi(q.get(name))
	return n
}

func (q query) strings(name string) []string {
	var values []string
	for n := 1; q.has(name + "." + strconv.Itoa(n)); n++ {
		values = append(values, q.get(name+"."+strconv.Itoa(n)))
	}
	return values
}

func (q query) structs(name string) []query {
	var members []query
	for n := 1; ; n++ {
		member, prefix := query{}, name+"."+strconv.Itoa(n)+"."
		for key, value := range q {
			if field, ok := strings.CutPrefix(key, prefix); ok {
				member[field] = value
			}
		}
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

// tags returns the tags that a call gives to what it makes, by resource type.
func (q query) tags(resources ...string) (map[string]map[string]string, *failure) {
	all := map[string]map[string]string{}
	for _, spec := range q.structs("TagSpecification") {
		resource, tags := spec.get("ResourceType"), map[string]string{}
		if !slices.Contains(resources, resource) {
			return nil, fail(invalidValue, "'%s' is not a valid taggable resource type for this operation.", resource)
		}
		for _, tag := range spec.structs("Tag") {
			key, value := tag.get("Key"), tag.get("Value")
			if _, twice := tags[key]; twice || key == "" || len(key) > 128 || len(value) > 256 || strings.HasPrefix(key, "aws:") {
				return nil, fail(invalidValue, "The tag '%s' is not valid.", key)
			}
			tags[key] = value
		}
		all[resource] = tags
	}
	return all, nil
}

// filters maps a field to the values that it may have.
type filters map[string][]string

// filters accepts the given fields, and tags.
func (q query) filters(fields ...string) (filters, *failure) {
	all := filters{}
	for _, filter := range q.structs("Filter") {
		name := filter.get("Name")
		if !slices.Contains(fields, name) && !strings.HasPrefix(name, "tag:") {
			return nil, fail(invalidValue, "The filter '%s' is invalid", name)
		}
		all[name] = filter.strings("Value")
	}
	return all, nil
}

// allow reports whether a field is unfiltered or has a wanted value.
func (f filters) allow(field string, values ...string) bool {
	wanted, ok := f[field]
	return !ok || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(wanted, value) })
}

func (f filters) allowTags(tags map[string]string) bool {
	for name, wanted := range f {
		if key, ok := strings.CutPrefix(name, "tag:"); ok {
			if value, ok := tags[key]; !ok || !slices.Contains(wanted, value) {
				return false
			}
		}
	}
	return true
}

// pager cuts a listing into pages. Its token is a position in the unfiltered list.
type pager struct{ start, size int }

func (c *Cloud) pager(token string, asked, most int) (pager, *failure) {
	start, err := strconv.ParseUint(token, 10, 31)
	if token != "" && err != nil {
		return pager{}, fail("InvalidPaginationToken", "The token '%s' is invalid.", token)
	}
	if asked < 0 || asked > most {
		return pager{}, fail(invalidValue, "MaxResults must be at most %d.", most)
	}
	if asked == 0 {
		asked = most
	}
	if c.faults.PageSize > 0 {
		asked = min(asked, c.faults.PageSize)
	}
	return pager{int(start), asked}, nil
}

// page returns the next items that are to be kept, and the token for the rest.
func page[T any](p pager, items []T, keep func(T) bool) ([]T, string) {
	var kept []T
	for n := p.start; n < len(items); n++ {
		if !keep(items[n]) {
			continue
		}
		if len(kept) == p.size {
			return kept, strconv.Itoa(n)
		}
		kept = append(kept, items[n])
	}
	return kept, ""
}

// list is page for an action that takes NextToken and MaxResults.
func list[T any](c *Cloud, q query, most int, items []T, keep func(T) bool) ([]T, string, *failure) {
	p, failed := c.pager(q.get("NextToken"), q.number("MaxResults"), most)
	if failed != nil {
		return nil, "", failed
	}
	kept, next := page(p, items, keep)
	return kept, next, nil
}
