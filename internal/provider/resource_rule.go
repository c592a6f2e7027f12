package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

const (
	ruleTypeSuffix = "_rate_limit_rule"
	ruleType       = providerType + ruleTypeSuffix
	rulePrivateKey = "rule"
	defaultActive  = true
)

var (
	_ resource.ResourceWithConfigure      = (*ruleResource)(nil)
	_ resource.ResourceWithValidateConfig = (*ruleResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*ruleResource)(nil)
	_ resource.ResourceWithImportState    = (*ruleResource)(nil)
	_ resource.ResourceWithIdentity       = (*ruleResource)(nil)
)

// ruleResource implements the servicenow_rate_limit_rule resource.
type ruleResource struct{ connectionHolder }

type ruleResourceModel struct {
	ruleModel
	ResetTrigger types.String `tfsdk:"reset_trigger"`
}

type ruleIdentity struct {
	ID string `tfsdk:"id"`
}

// rulePrivateState is the private state of a rule resource. Its JSON keys are persisted and must not change.
type rulePrivateState struct {
	// ID is the rule's sys_id. If it is set while a create is planned, that create is part of a replacement.
	ID string `json:"id,omitempty"`
	// AudienceName is the name of the user or role, so that a plan can match it to the sys_id without a lookup.
	AudienceName string `json:"audience_name,omitempty"`
	// KnownDuplicateIDs lists identical rules that coexisted with this one, and so cannot be its successor.
	KnownDuplicateIDs []string `json:"twins,omitempty"`
	// Unconfirmed is true if the insert may have been committed with another sys_id or a truncated name.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Imported is true from an import until the first reset_trigger value is recorded.
	Imported bool `json:"imported,omitempty"`
	// Applied is nil in the state of earlier releases and after an import, until a refresh finds drift.
	Applied *appliedRule `json:"applied,omitempty"`
}

func (*ruleResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + ruleTypeSuffix
	resp.ResourceBehavior.MutableIdentity = true // a clone can change a rule's sys_id
}

func (r *ruleResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan ruleResourceModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	r.runOperation(ctx, &resp.Diagnostics, "Unable to create rate limit rule", func(ctx context.Context) error {
		stored, err := r.store.Create(ctx, plan.toRule())
		private := rulePrivateState{Applied: newAppliedRule(stored.Rule)}
		if unconfirmed, ok := errors.AsType[*store.UnconfirmedError](err); ok {
			private.Unconfirmed, private.KnownDuplicateIDs = true, unconfirmed.ExcludedIDs
		}
		if stored.ID != "" {
			plan.ruleModel = plan.mergeActual(stored.Rule, r.host, false)
			writer := stateWriter{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics}
			writer.saveRule(ctx, plan, private, stored)
		}
		// An error would taint a valid rule, and replacing it would not remove the duplicate.
		if errs.Is[*store.DuplicateInsertError](err) {
			resp.Diagnostics.AddWarning(fmt.Sprintf("Rule %q may have a duplicate", stored.Name),
				joinParagraphs(formatError(err), "Search for a rule with this name and another sys_id, and delete "+
					"it."))
			return nil
		}
		return err
	})
}

func (r *ruleResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state ruleResourceModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &state)...)
	private, _ := readPrivateState[rulePrivateState](ctx, req.Private, rulePrivateKey, diags)
	applied := cmp.Or(private.Applied, newAppliedRule(state.toRule()))
	r.runOperation(ctx, diags, "Unable to read rate limit rule", func(ctx context.Context) error {
		if err := r.checkHost(state.Instance); err != nil {
			return err
		}
		stored, found, err := r.findRuleOrSuccessor(ctx, private.toMissingRule(state), diags)
		if err != nil {
			return err
		}
		if !found {
			// Terraform before 1.12 and OpenTofu need the identity even when the resource is removed.
			diags.Append(resp.Identity.Set(ctx, ruleIdentity{ID: state.ID.ValueString()})...)
			resp.State.RemoveResource(ctx)
			// Terraform passes the private state to the plan of the create, which must not be treated as a replacement.
			writePrivateState(ctx, resp.Private, rulePrivateKey, rulePrivateState{Applied: applied}, diags)
			return nil
		}

		isAudienceUnchanged, err := r.isAudienceUnchanged(ctx, state.ruleModel, stored, diags)
		if err != nil {
			return err
		}
		duplicates, err := r.store.ListVisibleCopies(ctx, stored.Rule)
		if err != nil {
			return err
		}
		if r.planReview {
			addFindings(diags, r.reviewer.CheckDuplicates(ctx, stored.Rule)...)
		}
		if *applied != *newAppliedRule(stored.Rule) { // otherwise private state stays as it is, and shows no change
			private.Applied = applied
		}
		private.KnownDuplicateIDs, private.Unconfirmed = store.CollectIDs(duplicates), false
		state.ruleModel = state.mergeActual(stored.Rule, r.host, isAudienceUnchanged)
		stateWriter{&resp.State, resp.Identity, resp.Private, diags}.saveRule(ctx, state, private, stored)
		return nil
	})
}

func (r *ruleResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var state, plan ruleResourceModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &state)...)
	diags.Append(req.Plan.Get(ctx, &plan)...)
	diags.Append(resp.Identity.Set(ctx, ruleIdentity{ID: state.ID.ValueString()})...)
	private, _ := readPrivateState[rulePrivateState](ctx, req.Private, rulePrivateKey, diags)
	r.runOperation(ctx, diags, "Unable to update rate limit rule", func(ctx context.Context) error {
		if err := r.checkHost(state.Instance); err != nil {
			return err
		}
		before, after := state.toRule(), plan.toRule()
		stored, err := r.store.Update(ctx, before, after)
		if notFound, ok := errors.AsType[*ratelimit.NotFoundError](err); ok && notFound.Reference == before.ID {
			return &staleRuleError{rule: before}
		}
		if stored.ID == "" {
			return err
		}
		if err == nil && before.Limit == after.Limit && hasNewResetTrigger(state, plan) && !private.Imported {
			if _, err = r.store.ResetCounts(ctx, stored.ID); ratelimit.IsNotFound(err) {
				return &staleRuleError{rule: before}
			}
		}
		if err != nil {
			plan.ResetTrigger = state.ResetTrigger // the next apply retries the reset
		}
		private.Applied = newAppliedRule(stored.Rule)
		private.Imported = private.Imported && plan.ResetTrigger.IsNull()

		// The new state must match the planned scope and audience reference. The next read detects any drift.
		stored.Scope = before.Scope
		isAudienceUnchanged := before.Audience.Equal(after.Audience) && after.Audience.ID == stored.Audience.ID
		plan.ruleModel = plan.mergeActual(stored.Rule, r.host, isAudienceUnchanged)
		stateWriter{&resp.State, resp.Identity, resp.Private, diags}.saveRule(ctx, plan, private, stored)
		return err
	})
}

func (r *ruleResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state ruleResourceModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	private, _ := readPrivateState[rulePrivateState](ctx, req.Private, rulePrivateKey, &resp.Diagnostics)
	r.runOperation(ctx, &resp.Diagnostics, "Unable to delete rate limit rule", func(ctx context.Context) error {
		if err := r.checkHost(state.Instance); err != nil {
			return err
		}
		rule := private.toMissingRule(state)
		wasMissing, err := r.store.Delete(ctx, rule.ID)
		if err != nil {
			return err
		}
		r.reviewer.RecordDeletion(rule.Name)
		if !wasMissing {
			return nil
		}
		return r.checkNoSuccessor(ctx, rule)
	})
}

func (r *ruleResource) ImportState(
	ctx context.Context,
	req resource.ImportStateRequest,
	resp *resource.ImportStateResponse,
) {
	reference := req.ID
	if reference == "" {
		resp.Diagnostics.Append(req.Identity.GetAttribute(ctx, path.Root("id"), &reference)...)
	}
	r.runOperation(ctx, &resp.Diagnostics, "Unable to import rate limit rule", func(ctx context.Context) error {
		// Look up by name first, because that uses only the rule cache.
		stored, err := r.store.GetRuleByName(ctx, reference)
		if ratelimit.IsNotFound(err) || ratelimit.IsSysID(normalizeSysID(reference)) {
			if byID, idErr := r.store.GetRuleByID(ctx, normalizeSysID(reference)); !ratelimit.IsNotFound(idErr) {
				stored, err = byID, idErr
			}
		}
		if err != nil {
			return err
		}
		keys, err := r.directory.ResolveAudienceKeys(ctx, []ratelimit.Rule{stored.Rule})
		if err != nil {
			return err
		}
		model := ruleResourceModel{ruleModel: newRuleModel(stored.Rule, keys[stored.Audience.Key()], r.host)}
		writer := stateWriter{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics}
		writer.saveRule(ctx, model, rulePrivateState{Imported: true}, stored)
		return nil
	})
}

// saveRule writes model, private and the identity of stored to the response.
func (writer stateWriter) saveRule(
	ctx context.Context,
	model ruleResourceModel,
	private rulePrivateState,
	stored store.Stored,
) {
	private.ID, private.AudienceName = stored.ID, stored.Audience.Name
	writer.diags.Append(writer.state.Set(ctx, model)...)
	writer.diags.Append(writer.identity.Set(ctx, ruleIdentity{ID: stored.ID})...)
	writePrivateState(ctx, writer.private, rulePrivateKey, private, writer.diags)
}

// hasNewResetTrigger reports whether plan sets reset_trigger to a non-null value that differs from state.
func hasNewResetTrigger(state, plan ruleResourceModel) bool {
	return !plan.ResetTrigger.IsNull() && !plan.ResetTrigger.Equal(state.ResetTrigger)
}
