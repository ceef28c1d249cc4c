// Package paging runs client-go's pager on a controller-runtime client.
package paging

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Each calls visit for every item of a list, which it reads in pages of pageSize items. It stops at the first error.
// The empty list gives the kind, and T must be the type of its items. The reader must not be a cache.
//
// The next page is read while one is visited, so at most two pages are in memory.
func Each[T client.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, pageSize int64, visit func(T) error, options ...client.ListOption) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, position metav1.ListOptions) (runtime.Object, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, reader.List(ctx, page, append(slices.Clip(options), client.Limit(position.Limit), client.Continue(position.Continue))...)
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error { return visit(item.(T)) })
}
