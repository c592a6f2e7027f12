package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

const rulePlanErrorSummary = "Unable to plan rate limit rule"

// ValidateConfig checks that role and user are set if and only if apply_to requires them.
func (*ruleResource) ValidateConfig(
	ctx context.Context,
	req resource.ValidateConfigRequest,
	resp *resource.ValidateConfigResponse,
) {
	var applyTo types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("apply_to"), &applyTo)...)
	if applyTo.IsUnknown() || applyTo.IsNull() {
		return
	}
	for name, kind := range map[string]ratelimit.AudienceKind{
		"role": ratelimit.UsersWithRole,
		"user": ratelimit.SingleUser,
	} {
		var reference types.String
		resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(name), &reference)...)
		isRequired := applyTo.ValueString() == string(kind)
		isSet := !reference.IsNull() && !reference.IsUnknown()
		if isRequired && reference.IsNull() {
			resp.Diagnostics.AddAttributeError(path.Root("apply_to"), "Missing "+name,
				fmt.Sprintf("A rule with apply_to = %q requires %s.", kind, name))
		} else if !isRequired && isSet {
			resp.Diagnostics.AddAttributeError(path.Root(name), "Unexpected "+name,
				fmt.Sprintf("Remove %s, or set apply_to = %q.", name, kind))
		}
	}
}

// ModifyPlan plans the computed attributes, suppresses equivalent changes, and checks and reviews the change. No
// planned value comes from a lookup, because Terraform plans again during apply and fails if the plans differ.
func (r *ruleResource) ModifyPlan(
	ctx context.Context,
	req resource.ModifyPlanRequest,
	resp *resource.ModifyPlanResponse,
) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.Equal(req.State.Raw) {
		r.checkUnchangedRule(ctx, req.State, diags)
		return
	}
	var state, plan *ruleResourceModel
	diags.Append(req.State.Get(ctx, &state)...)
	diags.Append(req.Plan.Get(ctx, &plan)...)
	private, _ := readPrivateState[rulePrivateState](ctx, req.Private, rulePrivateKey, diags)
	if diags.HasError() {
		return
	}

	change := review.RuleChange{Applied: private.Applied.toRule()}
	if state != nil {
		change.Before = new(state.toRule())
		addError(diags, rulePlanErrorSummary, r.checkHost(state.Instance))
	}
	if plan != nil {
		var api types.String
		diags.Append(req.Config.GetAttribute(ctx, path.Root("api"), &api)...)
		if r.isConfigured() && (state == nil || !plan.Endpoint.Equal(state.Endpoint)) {
			r.runOperation(ctx, diags, rulePlanErrorSummary, func(ctx context.Context) error {
				return r.store.CheckRoutes(ctx, plan.toRule().Endpoint)
			})
		}
		r.planComputedAttributes(plan, api)
		if state != nil {
			copyEquivalentState(plan, state, api, private)
		}
		diags.Append(resp.Plan.Set(ctx, plan)...)
		validateWritable(plan, state, diags)
		change.After = new(plan.toRule())
	}
	if !diags.HasError() {
		addError(diags, rulePlanErrorSummary, r.conflicts.RecordRule(ctx, change))
	}
	verdict := r.reviewRule(ctx, change, state, plan, private, diags)
	if verdict != nil && (diags.HasError() || !resp.Plan.Raw.Equal(req.State.Raw)) {
		r.recordVerdict(newRuleReviewSubject(change), *verdict, diags)
	}
}

// checkUnchangedRule checks the rule in state for a host mismatch and for conflicts with other resources. It decodes
// only the attributes that these checks need.
func (r *ruleResource) checkUnchangedRule(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) {
	if state.Raw.IsNull() {
		return
	}
	var instance, endpoint, applyTo, userID types.String
	diags.Append(state.GetAttribute(ctx, path.Root("apply_to"), &applyTo)...)
	diags.Append(state.GetAttribute(ctx, path.Root("user_id"), &userID)...)
	diags.Append(state.GetAttribute(ctx, path.Root("instance"), &instance)...)
	diags.Append(state.GetAttribute(ctx, path.Root("endpoint"), &endpoint)...)
	rule := &ratelimit.Rule{Endpoint: ratelimit.ParseStoredEndpoint(endpoint.ValueString())}
	if applyTo.ValueString() == string(ratelimit.SingleUser) { // user_id is null once the user is deleted
		rule.Audience = ratelimit.Audience{
			Kind: ratelimit.SingleUser,
			ID:   userID.ValueString(),
		}
	}
	addError(diags, rulePlanErrorSummary, r.checkHost(instance))
	change := review.RuleChange{Before: rule, After: rule}
	addError(diags, rulePlanErrorSummary, r.conflicts.RecordRule(ctx, change))
	if diags.HasError() {
		r.recordVerdict(newRuleReviewSubject(change), review.Verdict{Outcome: review.Failed}, diags)
	}
}

// planComputedAttributes sets the computed attributes of plan that depend only on the configuration.
func (r *ruleResource) planComputedAttributes(plan *ruleResourceModel, configuredAPI types.String) {
	plan.Instance = r.getPlannedInstance()
	if !plan.Endpoint.IsUnknown() {
		endpoint := plan.toRule().Endpoint
		plan.setEndpointAttributes(endpoint)
		if configuredAPI.IsNull() && endpoint.API != "" {
			plan.API = types.StringValue(endpoint.API)
		}
	}
	if !plan.ApplyTo.IsUnknown() {
		plan.RoleID, plan.UserID = types.StringNull(), types.StringNull()
		if _, id := plan.getAudienceFields(); id != nil {
			*id = types.StringUnknown()
		}
	}
}

// copyEquivalentState copies to plan each value of state that the configuration leaves unchanged or equivalent.
func copyEquivalentState(plan, state *ruleResourceModel, configuredAPI types.String, private rulePrivateState) {
	plan.ID, plan.Scope = state.ID, state.Scope
	before, after := private.toMissingRule(*state).Rule, plan.toRule()

	if !plan.Name.IsUnknown() && before.Name == after.Name {
		plan.Name = state.Name
	}
	if !plan.RequestsPerHour.IsUnknown() && before.Limit == after.Limit {
		plan.RequestsPerHour = state.RequestsPerHour
	}
	isSameEndpoint := !plan.Endpoint.IsUnknown() && before.Endpoint.Canonical == after.Endpoint.Canonical
	if isSameEndpoint {
		plan.Endpoint = state.Endpoint
	}
	isSameImpliedAPI := configuredAPI.IsNull() && isSameEndpoint
	isSameAPI := after.API != "" && strings.EqualFold(before.API, after.API)
	if isSameImpliedAPI || isSameAPI {
		plan.API = state.API
	}
	reference, id := plan.getAudienceFields()
	if reference == nil || !before.Audience.Equal(after.Audience) {
		return
	}
	priorReference, priorID := state.getAudienceFields()
	*id = *priorID
	// After a rename, let a configured sys_id replace the obsolete name in state, which ends the rename warning.
	wasRenamed := private.AudienceName != "" && !strings.EqualFold(before.Audience.Name, private.AudienceName)
	if !wasRenamed || after.Audience.ID == "" {
		*reference = *priorReference
	}
}

// validateWritable adds an error to diags if plan changes the limit to 0 or the name to empty. The schema validators
// accept both, because an imported rule can have them. state is nil for a create.
func validateWritable(plan, state *ruleResourceModel, diags *diag.Diagnostics) {
	if state == nil {
		state = &ruleResourceModel{}
	}
	if plan.RequestsPerHour.Equal(newNumberValue(0)) && !plan.RequestsPerHour.Equal(state.RequestsPerHour) {
		diags.AddAttributeError(path.Root("requests_per_hour"), "Invalid requests_per_hour",
			"A built-in ServiceNow business rule rejects a limit of 0. Use 1 or more, or set active = false to "+
				"disable the rule.")
	}
	if !plan.Name.IsUnknown() && plan.toRule().Name == "" && !plan.Name.Equal(state.Name) {
		diags.AddAttributeError(path.Root("name"), "Invalid name", "A rule's name cannot be empty.")
	}
}
