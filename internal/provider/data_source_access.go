package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/access"
)

type accessModel struct {
	Ready  types.Bool   `tfsdk:"ready"`
	Checks []checkModel `tfsdk:"checks"`
}

type checkModel struct {
	Name      string       `tfsdk:"name"`
	Status    string       `tfsdk:"status"`
	NeededFor string       `tfsdk:"needed_for"`
	Fix       types.String `tfsdk:"fix"`
}

func newAccessDataSource() datasource.DataSource {
	return &dataSource[accessModel]{
		typeSuffix: "_access",
		subject:    "the account's permissions",
		read:       readAccess,
		schema: schema.Schema{
			MarkdownDescription: "Checks that the account has the read permissions that the provider requires. It " +
				"makes at most 30 read-only requests, and reports all failed checks in one warning.",
			Attributes: dataSourceAttributes{
				"ready": schema.BoolAttribute{
					Computed:            true,
					MarkdownDescription: "True if no check that policies and the gate require has failed.",
				},
				"checks": newComputedList("Each table, API and condition that was checked.", dataSourceAttributes{
					"name": newComputedString("The name of the check."),
					"status": newComputedString(
						"`ok`, `failed`, or `untested` if a read cannot determine the result.",
					),
					"needed_for": newComputedString("The features that require the check to pass."),
					"fix": newComputedString(
						"The remedy, or the reason that the check is untested. Null for `ok`.",
					),
				}),
			},
		},
	}
}

func readAccess(ctx context.Context, c *connection, model *accessModel, diags *diag.Diagnostics) error {
	checks, err := access.Checker{Client: c.source.Client(), Directory: c.directory}.Run(ctx)
	if err != nil {
		return err
	}
	model.Ready = types.BoolValue(access.IsReady(checks))
	var failures []string
	for _, check := range checks {
		model.Checks = append(model.Checks, checkModel{
			Name:      check.Name,
			Status:    string(check.Status),
			NeededFor: check.NeededFor,
			Fix:       toNullableString(check.Fix),
		})
		if check.Status == access.Failed {
			failures = append(failures, fmt.Sprintf("%s, needed for %s.\n%s", check.Name, check.NeededFor, check.Fix))
		}
	}
	if len(failures) > 0 {
		verdict := "Policies and the gate do not fully work until these checks pass."
		if model.Ready.ValueBool() {
			verdict = "Policies and the gate do not require these checks."
		}
		diags.AddWarning(fmt.Sprintf("%d of %d access checks failed", len(failures), len(checks)),
			joinParagraphs(append([]string{verdict}, failures...)...))
	}
	return nil
}
