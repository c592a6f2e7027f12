package provider

import (
	"context"
	"fmt"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
)

// streamListResults returns an iterator over the results for the first limit items, or for all items if limit is 0. It
// attaches diags to the first result, because the protocol sends diagnostics only with a result.
func streamListResults[T any](
	pluralNoun string,
	items []T,
	limit int64,
	diags diag.Diagnostics,
	newResult func(T) list.ListResult,
) iter.Seq[list.ListResult] {
	if limit > 0 && int64(len(items)) > limit {
		diags.AddWarning(
			"More "+pluralNoun+" match than the list's limit",
			fmt.Sprintf(
				"%d %s match and %d are listed. Increase limit in the list block.",
				len(items),
				pluralNoun,
				limit,
			),
		)
		items = items[:limit]
	}
	return func(yield func(list.ListResult) bool) {
		if len(items) == 0 && len(diags) > 0 {
			yield(list.ListResult{Diagnostics: diags})
		}
		for i, item := range items {
			result := newResult(item)
			if i == 0 {
				result.Diagnostics.Append(diags...)
			}
			if !yield(result) {
				return
			}
		}
	}
}

// newPolicyListResult returns the result for model, with its identity and, if req includes resources, its attributes.
func newPolicyListResult[M any, P policyResourceModel[M]](
	ctx context.Context, req list.ListRequest, displayName string, model P,
) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = displayName
	result.Diagnostics.Append(model.setIdentity(ctx, result.Identity)...)
	if req.IncludeResource {
		result.Diagnostics.Append(result.Resource.Set(ctx, model)...)
	}
	return result
}
