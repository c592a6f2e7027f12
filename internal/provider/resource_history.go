package provider

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/numberdefault"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	defaultRetentionDays = 100
	maxRetentionDays     = 400
	// historyPrivateKey marks in private state that the history exists.
	historyPrivateKey = "recorded"
)

var (
	_ resource.ResourceWithConfigure      = (*historyResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*historyResource)(nil)
	_ resource.ResourceWithValidateConfig = (*historyResource)(nil)
)

type historyResource struct{ connectionHolder }

type historyModel struct {
	RetentionDays types.Number `tfsdk:"retention_days"`
	Exclusions    types.List   `tfsdk:"exclusions"`
	Data          types.String `tfsdk:"data"`
	DaysObserved  types.Int64  `tfsdk:"days_observed"`
	RecordedAt    types.String `tfsdk:"recorded_at"`
	Instance      types.String `tfsdk:"instance"`
}

func (*historyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_rate_limit_history"
}

func (*historyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Retains each caller's daily peak demand, violations and limit for longer than the " +
			"instance does, for the gate, the data sources and the `report` subcommand. Every apply records the " +
			"instance's current counts and violations. It never writes to the instance.",
		Attributes: map[string]schema.Attribute{
			"retention_days": schema.NumberAttribute{
				Optional:   true,
				Computed:   true,
				Default:    numberdefault.StaticBigFloat(big.NewFloat(defaultRetentionDays)),
				Validators: newIntegerValidators(1, maxRetentionDays),
				MarkdownDescription: fmt.Sprintf("The number of days to retain before the newest count or violation, "+
					"from 1 to %d. The default, `%d`, covers a quarter. Decreasing it deletes the older days.",
					maxRetentionDays, defaultRetentionDays),
			},
			"exclusions": newExclusionsAttribute(),
			"data": schema.StringAttribute{
				Computed:  true,
				Sensitive: true,
				MarkdownDescription: fmt.Sprintf("The history, for the provider's `history`. It is an opaque string "+
					"of at most %d MB that names its format version and its instance.", history.MaxBytes>>20),
			},
			"days_observed": schema.Int64Attribute{
				Computed:            true,
				MarkdownDescription: "The hours in which any endpoint was observed, as whole days.",
			},
			"recorded_at": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "The time of the last recording, in RFC 3339 and UTC.",
			},
			"instance": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "The host name of the instance that it records, and any path prefix.",
			},
		},
	}
}

func (*historyResource) ValidateConfig(
	ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse,
) {
	var exclusions types.List
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("exclusions"), &exclusions)...)
	parseExclusions(ctx, exclusions, &resp.Diagnostics)
}

// ModifyPlan warns about each change that loses data, rejects a replacement, and verifies the users of new exclusions.
// Terraform passes the prior private state when it plans the create of a replacement, but not of a tainted resource.
func (r *historyResource) ModifyPlan(
	ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse,
) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		diags.AddWarning("This plan destroys the recorded history",
			"It exists only in this state, and the instance no longer has that traffic.")
		return
	}
	var state, plan historyModel
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, &state)...)
	} else if _, existed := readPrivateState[bool](ctx, req.Private, historyPrivateKey, diags); existed {
		diags.AddError("Unable to replace rate limit history", "A replacement would lose all that it has "+
			"recorded. Every change can be made in place. To start an empty history, destroy it first.")
	} else {
		diags.AddWarning("This plan starts an empty history", "That is expected for a new resource. If the plan "+
			"replaces a tainted one, it deletes all recorded traffic: run `terraform untaint` to keep it.")
	}
	if diags.HasError() {
		return
	}
	if !req.State.Raw.IsNull() {
		warnLowerRetention(state, plan, diags)
	}
	if r.isConfigured() && !plan.Exclusions.Equal(state.Exclusions) {
		r.runOperation(ctx, diags, "Unable to resolve the history's exclusions", func(ctx context.Context) error {
			_, err := r.loadWithExclusions(ctx, state.Data.ValueString(), plan.Exclusions, diags)
			return err
		})
	}
}

// warnLowerRetention warns with the number of days that the retention in plan deletes, if it is lower than in state.
func warnLowerRetention(state, plan historyModel, diags *diag.Diagnostics) {
	oldDays, newDays := toInt64(state.RetentionDays), toInt64(plan.RetentionDays)
	if plan.RetentionDays.IsUnknown() {
		diags.AddWarning("This plan may delete days from the history", fmt.Sprintf("The new retention_days is not "+
			"known until apply. If it is below %d, the apply deletes the older days.", oldDays))
		return
	}
	if newDays >= oldDays {
		return
	}
	recorded, err := history.Decode(state.Data.ValueString())
	if err != nil {
		addError(diags, "Unable to read rate limit history", err)
		return
	}
	days, cutoff := recorded.CountExpiringDays(plan.getRetention())
	detail := fmt.Sprintf("It decreases retention_days from %d to %d. ", oldDays, newDays)
	if days > 0 {
		detail += fmt.Sprintf("The traffic before %s exists only in this state, and cannot be recorded again. ",
			textfmt.FormatTime(cutoff))
	} else {
		detail += "No recorded day is that old yet. "
	}
	diags.AddWarning(fmt.Sprintf("This plan deletes %s from the history", textfmt.Pluralize(days, "day")),
		detail+fmt.Sprintf("To keep the current retention, set retention_days = %d.", oldDays))
}

func (m historyModel) getRetention() time.Duration {
	return time.Duration(toInt64(m.RetentionDays)) * usage.Day
}

func (r *historyResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan historyModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	r.record(ctx, "", plan, stateWriter{state: &resp.State, private: resp.Private, diags: &resp.Diagnostics})
}

// Read records the current traffic, so that an apply with no changes saves it.
func (r *historyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state historyModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	to := stateWriter{state: &resp.State, private: resp.Private, diags: &resp.Diagnostics}
	r.record(ctx, state.Data.ValueString(), state, to)
}

func (r *historyResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var state, plan historyModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	to := stateWriter{state: &resp.State, private: resp.Private, diags: &resp.Diagnostics}
	r.record(ctx, state.Data.ValueString(), plan, to)
}

// Delete is a no-op, because the history exists only in state.
func (*historyResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// loadWithExclusions decodes data, which is empty for a new history, and replaces its exclusions with exclusions.
func (r *historyResource) loadWithExclusions(
	ctx context.Context, data string, exclusions types.List, diags *diag.Diagnostics,
) (*usage.History, error) {
	recorded := usage.NewHistory(r.host)
	if data != "" {
		archive, err := openHistory(data, r.hostGuard)
		if err != nil {
			return nil, err
		}
		if recorded, err = archive.Decode(archive.Endpoints()...); err != nil {
			return nil, err
		}
	}
	resolved, err := r.traffic.ResolveExclusions(ctx, parseExclusions(ctx, exclusions, diags), recorded.Exclusions)
	recorded.Instance, recorded.Exclusions = r.host, resolved
	return recorded, err
}

// record merges the instance's traffic into data under the arguments in model, and saves the result. On error, state is
// unchanged.
func (r *historyResource) record(ctx context.Context, data string, model historyModel, to stateWriter) {
	r.runOperation(ctx, to.diags, "Unable to record rate limit history", func(ctx context.Context) error {
		recorded, err := r.loadWithExclusions(ctx, data, model.Exclusions, to.diags)
		if err != nil {
			return err
		}
		unattributedUsers, err := r.traffic.Record(ctx, recorded, model.getRetention())
		if err != nil {
			return err
		}
		warnUnattributedTraffic(unattributedUsers, to.diags)
		if data, err = history.Encode(recorded); err != nil {
			return err
		}
		model.Data = types.StringValue(data)
		model.DaysObserved = types.Int64Value(recorded.MergeObservedHours().Hours() / int64(usage.Day.Hours()))
		model.RecordedAt = toNullableTime(recorded.RecordedAt)
		model.Instance = types.StringValue(r.host)
		to.diags.Append(to.state.Set(ctx, model)...)
		writePrivateState(ctx, to.private, historyPrivateKey, true, to.diags)
		return nil
	})
}

func warnUnattributedTraffic(users []ratelimit.Principal, diags *diag.Diagnostics) {
	if len(users) > 0 {
		diags.AddWarning(
			"Some traffic was not recorded",
			"It was under a hidden or deleted rule that no recording has "+
				"listed, so its endpoint is unknown. The affected users are:\n\n"+
				review.FormatUsers(users),
		)
	}
}
