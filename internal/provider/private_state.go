package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// privateState is the method set of the framework's private state type, which is in an internal package.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// stateWriter holds the fields of a response that Terraform persists in state, and its diagnostics.
type stateWriter struct {
	state    *tfsdk.State
	identity *tfsdk.ResourceIdentity
	private  privateState
	diags    *diag.Diagnostics
}

// readPrivateState decodes the JSON that private stores under key. It returns the zero value and false if key is
// absent, and adds an error to diags if decoding fails.
func readPrivateState[T any](ctx context.Context, private privateState, key string, diags *diag.Diagnostics) (T, bool) {
	var value T
	encoded, getDiags := private.GetKey(ctx, key)
	diags.Append(getDiags...)
	if len(encoded) == 0 {
		return value, false
	}
	if err := json.Unmarshal(encoded, &value); err != nil {
		diags.AddError("Unable to read the resource's private state", formatError(err))
	}
	return value, true
}

// writePrivateState stores value as JSON under key in private, and adds any error to diags.
func writePrivateState[T any](ctx context.Context, private privateState, key string, value T, diags *diag.Diagnostics) {
	encoded, err := json.Marshal(value)
	if err != nil {
		diags.AddError("Unable to write the resource's private state", formatError(err))
		return
	}
	diags.Append(private.SetKey(ctx, key, encoded)...)
}
