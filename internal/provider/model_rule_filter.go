package provider

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// ruleFilterModel holds the filter arguments of the rules data source and the rule list resource.
type ruleFilterModel struct {
	Active    types.Bool   `tfsdk:"active"`
	Endpoint  types.String `tfsdk:"endpoint"`
	API       types.String `tfsdk:"api"`
	Table     types.String `tfsdk:"table"`
	ApplyTo   types.String `tfsdk:"apply_to"`
	Role      types.String `tfsdk:"role"`
	User      types.String `tfsdk:"user"`
	Scope     types.String `tfsdk:"scope"`
	NameRegex types.String `tfsdk:"name_regex"`
}

const activeFilterDescription = "Only active rules, or only inactive ones."

// ruleFilters defines the string attributes of ruleFilterModel.
var ruleFilters = map[string]struct {
	description string
	validators  []validator.String
}{
	"endpoint": {"Only rules on this endpoint, in any format that the rule resource accepts.", endpointValidators},
	"api":      {"Only rules on the API with this title, such as `Table API`.", notBlankValidators},
	"table":    {"Only rules on this table or staging table.", tableValidators},
	"apply_to": {
		"Only rules with this kind of audience: " + formatAlternatives(ratelimit.AudienceKinds) + ".",
		applyToValidators,
	},
	"role": {"Only rules for this role, by name or sys_id. An unknown role is an error.", notBlankValidators},
	"user": {
		"Only `single_user` rules for this user, by `user_name` or sys_id. An unknown user is an error.",
		notBlankValidators,
	},
	"scope": {"Only rules in the application with this sys_id, or in `global`.", notBlankValidators},
	"name_regex": {
		"Only rules whose name matches this [RE2](https://github.com/google/re2/wiki/Syntax) expression.",
		regexpValidators,
	},
}

// listMatchingRules returns the readable rules that match model, and adds a warning to diags if ACLs hide any rule.
func listMatchingRules(
	ctx context.Context,
	c *connection,
	model ruleFilterModel,
	diags *diag.Diagnostics,
) ([]ratelimit.Rule, error) {
	stored, unreadableCount, err := c.store.ListVisibleRules(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := ratelimit.ParseStoredEndpoint(model.Endpoint.ValueString())
	if err := c.store.CheckRoutes(ctx, endpoint); err != nil {
		return nil, err
	}
	addUnknownScopeWarning(model.Scope.ValueString(), stored, diags)
	filter := ratelimit.Filter{
		Active:   model.Active.ValueBoolPointer(),
		Endpoint: endpoint,
		API:      model.API.ValueString(),
		Table:    model.Table.ValueString(),
		Kind:     ratelimit.AudienceKind(model.ApplyTo.ValueString()),
		Scope:    model.Scope.ValueString(),
	}
	if filter.Name, err = regexp.Compile(model.NameRegex.ValueString()); err != nil {
		return nil, err
	}
	if filter.RoleID, err = resolvePrincipalID(ctx, c, ratelimit.UsersWithRole, model.Role); err != nil {
		return nil, err
	}
	if filter.UserID, err = resolvePrincipalID(ctx, c, ratelimit.SingleUser, model.User); err != nil {
		return nil, err
	}

	rules := slices.DeleteFunc(stored, func(rule ratelimit.Rule) bool { return !filter.Matches(rule) })
	if unreadableCount > 0 {
		diags.AddWarning(
			"Some rules cannot be read",
			fmt.Sprintf(
				"ACLs hide all or part of %d of the instance's rules from this account, and the result omits them.",
				unreadableCount,
			),
		)
	}
	return rules, nil
}

// resolvePrincipalID returns the sys_id of the user or role that reference identifies, or "" if reference is null.
func resolvePrincipalID(
	ctx context.Context,
	c *connection,
	kind ratelimit.AudienceKind,
	reference types.String,
) (string, error) {
	if reference.IsNull() {
		return "", nil
	}
	principal, err := c.traffic.ResolveFilterPrincipal(ctx, kind, reference.ValueString())
	return principal.ID, err
}

// addUnknownScopeWarning adds a warning to diags that lists the scopes of rules, unless scope is empty, global or one
// of them. The usual cause is an application's name used instead of its sys_id.
func addUnknownScopeWarning(scope string, rules []ratelimit.Rule, diags *diag.Diagnostics) {
	const global, maxScopes = "global", 20
	isInScope := func(rule ratelimit.Rule) bool {
		return ratelimit.NormalizeName(rule.Scope) == ratelimit.NormalizeName(scope)
	}
	if scope == "" || ratelimit.NormalizeName(scope) == global || slices.ContainsFunc(rules, isInScope) {
		return
	}
	scopes, isListed := []string{global}, map[string]bool{global: true, "": true}
	for _, rule := range rules {
		if !isListed[rule.Scope] {
			isListed[rule.Scope] = true
			scopes = append(scopes, fmt.Sprintf("%s, which has the rule %q", rule.Scope, rule.Name))
		}
	}
	diags.AddWarning(
		truncateValues(fmt.Sprintf("No rule has the scope %q", scope)),
		"scope must be an application's sys_id, not its name. The existing rules have these scopes:\n\n"+
			textfmt.FormatList(scopes, maxScopes, func(line string) string { return line }),
	)
}
