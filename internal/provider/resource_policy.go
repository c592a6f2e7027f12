package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

const (
	policyTypeSuffix = "_rate_limit_policy"
	policyType       = providerType + policyTypeSuffix
)

var (
	_ resource.ResourceWithConfigure      = (*policyResource)(nil)
	_ resource.ResourceWithValidateConfig = (*policyResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*policyResource)(nil)
	_ resource.ResourceWithImportState    = (*policyResource)(nil)
	_ resource.ResourceWithMoveState      = (*policyResource)(nil)
	_ resource.ResourceWithUpgradeState   = (*policyResource)(nil)
	_ resource.ResourceWithIdentity       = (*policyResource)(nil)
)

type policyResource struct {
	policyLifecycle[policyModel, *policyModel]
}

// UpgradeState fills in effective_limits, which version 0 lacks, so that the first refresh finds no difference.
func (*policyResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	upgrade := func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		var err error
		if resp.State.Raw, err = req.RawState.Unmarshal(resp.State.Schema.Type().TerraformType(ctx)); err != nil {
			addError(&resp.Diagnostics, "Unable to upgrade the state of a rate limit policy", err)
			return
		}
		var model policyModel
		if resp.Diagnostics.Append(resp.State.Get(ctx, &model)...); !resp.Diagnostics.HasError() {
			model.EffectiveLimits = newLimitMap(model.toConfig().EffectiveLimits(ctx))
			resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
		}
	}
	return map[int64]resource.StateUpgrader{0: {StateUpgrader: upgrade}}
}

func (r *policyResource) ImportState(
	ctx context.Context,
	req resource.ImportStateRequest,
	resp *resource.ImportStateResponse,
) {
	diags := &resp.Diagnostics
	texts := strings.Split(req.ID, ",")
	if req.ID == "" {
		var identity []types.String
		diags.Append(req.Identity.GetAttribute(ctx, path.Root("endpoints"), &identity)...)
		for _, text := range identity {
			texts = append(texts, text.ValueString())
		}
	}
	r.runOperation(ctx, diags, "Unable to import rate limit policy", func(ctx context.Context) error {
		state, err := r.policies.Import(ctx, texts)
		if err == nil {
			writer := stateWriter{&resp.State, resp.Identity, resp.Private, diags}
			r.saveState(ctx, writer, newPolicyModel(state.Config, r.host), &state)
		}
		return err
	})
}

// MoveState rejects a move from a rule resource with a hint, which Terraform's own error lacks.
func (*policyResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{
		StateMover: func(_ context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
			if req.SourceTypeName == ruleType {
				resp.Diagnostics.AddError(
					"Unable to move a rule resource to a policy",
					joinParagraphs(
						"A policy holds all the rules on its endpoints, so a single rule cannot be moved to it.",
						transferEndpointsHint,
					),
				)
			}
		},
	}}
}
