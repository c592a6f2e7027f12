package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// The keys of a policy's private state.
const (
	policyPrivateKey = "policy"
	erasedPrivateKey = "erased"
)

// policyResourceModel is a pointer to the model M of a resource type that [policy.Manager] serves.
type policyResourceModel[M any] interface {
	*M
	// typeSuffix returns the resource type without the provider's prefix. The receiver may be nil.
	typeSuffix() string
	shared() *sharedPolicyModel
	// toConfig returns the arguments, without those that are unknown or invalid. A nil model returns nil.
	toConfig() *policy.Config
	setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity) diag.Diagnostics
	// listOwnershipArguments returns, by name, the arguments that determine which rules the resource owns.
	listOwnershipArguments() map[string]attr.Value
	// keepEquivalent copies from prior each argument that differs only in the spelling of its endpoints.
	keepEquivalent(prior *M)
	// addEndpoints adds those of endpoints that the model lacks, after plan failed to apply.
	addEndpoints(endpoints []ratelimit.Endpoint, plan *M)
}

// policyLifecycle implements the plan and the CRUD methods of a policy resource.
type policyLifecycle[M any, P policyResourceModel[M]] struct{ connectionHolder }

func (*policyLifecycle[M, P]) Metadata(
	_ context.Context,
	req resource.MetadataRequest,
	resp *resource.MetadataResponse,
) {
	resp.TypeName = req.ProviderTypeName + P(nil).typeSuffix()
	resp.ResourceBehavior.MutableIdentity = true // every argument changes in place
}

// formatSummary returns the summary of an error in operation, such as "Unable to create rate limit policy".
func (*policyLifecycle[M, P]) formatSummary(operation string) string {
	return "Unable to " + operation + strings.ReplaceAll(P(nil).typeSuffix(), "_", " ")
}

// Create saves no state after a failure. Terraform would taint it, and the next apply would delete every rule and
// start again. Without state, the next apply adopts the rules and continues.
func (r *policyLifecycle[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan P
	diags := &resp.Diagnostics
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if state, ok := r.apply(ctx, nil, plan, r.formatSummary("create"), diags); ok {
		r.saveState(ctx, stateWriter{&resp.State, resp.Identity, resp.Private, diags}, plan, state)
	}
}

func (r *policyLifecycle[M, P]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	summary := r.formatSummary("read")
	diags := &resp.Diagnostics
	model, state := r.loadState(ctx, req.State, req.Private, summary, diags)
	r.runOperation(ctx, diags, summary, func(ctx context.Context) error {
		refreshed, findings, err := r.policies.Read(ctx, *state)
		if err != nil {
			return err
		}
		addFindings(diags, findings...)
		shared := model.shared()
		shared.Drift, shared.Instance = newDriftValue(refreshed.Drift), types.StringValue(r.host)
		shared.EffectiveLimits = newLimitMap(refreshed.EffectiveLimits)
		r.saveState(ctx, stateWriter{&resp.State, resp.Identity, resp.Private, diags}, model, &refreshed)
		return nil
	})
}

func (r *policyLifecycle[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	summary := r.formatSummary("update")
	var plan P
	diags := &resp.Diagnostics
	diags.Append(req.Plan.Get(ctx, &plan)...)
	model, prior := r.loadState(ctx, req.State, req.Private, summary, diags)
	if prior == nil {
		return
	}
	state, ok := r.apply(ctx, prior, plan, summary, diags)
	if ok {
		model = plan
	} else if len(state.Endpoints) > len(prior.Endpoints) {
		model.addEndpoints(state.Endpoints, plan)
	}
	writePrivateState(ctx, resp.Private, erasedPrivateKey, state.Erased, diags)
	r.saveState(ctx, stateWriter{&resp.State, resp.Identity, resp.Private, diags}, model, state)
}

func (r *policyLifecycle[M, P]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	summary := r.formatSummary("delete")
	_, state := r.loadState(ctx, req.State, req.Private, summary, &resp.Diagnostics)
	r.apply(ctx, state, nil, summary, &resp.Diagnostics)
}

// apply applies the change from prior to plan, either of which may be nil, and fills in the unknown values of plan.
// It returns the state to save and whether it succeeded.
func (r *policyLifecycle[M, P]) apply(
	ctx context.Context, prior *policy.State, plan P, errorSummary string, diags *diag.Diagnostics,
) (state *policy.State, ok bool) {
	change := policy.Change{State: prior, Config: plan.toConfig()}
	if plan != nil {
		change.PlannedAdoptedCount = plan.shared().AdoptedRules.ValueInt64()
	}
	result := policy.ApplyResult{State: prior}
	ok = r.runOperation(ctx, diags, errorSummary, func(ctx context.Context) (err error) {
		result, err = r.policies.Apply(ctx, change)
		addFindings(diags, result.Findings...)
		return err
	})
	if result.Rejection != nil {
		r.recordVerdict(r.newReviewSubject(change), *result.Rejection, diags)
	}
	if ok && plan != nil {
		plan.shared().fillUnknown(result.State)
	}
	return result.State, ok
}

// loadState decodes stored and private, and returns nil if stored is null. It adds an error with errorSummary to
// diags if the state is from another instance.
func (r *policyLifecycle[M, P]) loadState(
	ctx context.Context, stored tfsdk.State, private privateState, errorSummary string, diags *diag.Diagnostics,
) (model P, state *policy.State) {
	if diags.Append(stored.Get(ctx, &model)...); model == nil {
		return nil, nil
	}
	state = &policy.State{
		Config:       *model.toConfig(),
		Drift:        decodeDrift(ctx, model.shared().Drift, diags),
		AdoptedCount: model.shared().AdoptedRules.ValueInt64(),
	}
	state.Private, _ = readPrivateState[policy.Private](ctx, private, policyPrivateKey, diags)
	state.Erased, _ = readPrivateState[policy.ErasedDemand](ctx, private, erasedPrivateKey, diags)
	addError(diags, errorSummary, r.checkHost(model.shared().Instance))
	return model, state
}

// saveState writes model, its identity and the private state of state.
func (*policyLifecycle[M, P]) saveState(ctx context.Context, writer stateWriter, model P, state *policy.State) {
	writer.diags.Append(writer.state.Set(ctx, model)...)
	writer.diags.Append(model.setIdentity(ctx, writer.identity)...)
	writePrivateState(ctx, writer.private, policyPrivateKey, state.Private, writer.diags)
}
