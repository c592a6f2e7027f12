package provider

import (
	"cmp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// clearedReference is the placeholder for a user or role reference that the instance has cleared. Generated
// configuration would convert an empty string to null, which fails validation.
const clearedReference = "(none)"

// ruleModel holds the attributes that the rule resource, data sources and list resource share.
type ruleModel struct {
	ID              types.String `tfsdk:"id"`
	Name            types.String `tfsdk:"name"`
	Endpoint        types.String `tfsdk:"endpoint"`
	RequestsPerHour types.Number `tfsdk:"requests_per_hour"`
	ApplyTo         types.String `tfsdk:"apply_to"`
	Role            types.String `tfsdk:"role"`
	User            types.String `tfsdk:"user"`
	Active          types.Bool   `tfsdk:"active"`
	API             types.String `tfsdk:"api"`
	RestAPIResource types.String `tfsdk:"rest_api_resource"`
	APIVersion      types.String `tfsdk:"api_version"`
	APIResource     types.String `tfsdk:"api_resource"`
	Table           types.String `tfsdk:"table"`
	ImportSetTable  types.String `tfsdk:"import_set_table"`
	RoleID          types.String `tfsdk:"role_id"`
	UserID          types.String `tfsdk:"user_id"`
	Scope           types.String `tfsdk:"scope"`
	Instance        types.String `tfsdk:"instance"`
}

// ruleDescriptions maps each attribute of ruleModel to its schema description.
var ruleDescriptions = map[string]string{
	"id":                "The rule's sys_id.",
	"name":              "The rule's name.",
	"endpoint":          "The method and route that the rule counts, such as `GET /now/v2/table/incident`.",
	"requests_per_hour": "The number of requests that each user may make in one clock hour.",
	"apply_to":          "The rule's audience: " + formatAlternatives(ratelimit.AudienceKinds) + ".",
	"role":              "The role of a `users_with_role` rule, by name or sys_id.",
	"user":              "The user of a `single_user` rule, by `user_name` or sys_id.",
	"active":            "Whether the instance enforces the rule.",
	"api":               "The title of the endpoint's API, such as `Table API`.",
	"rest_api_resource": "The endpoint in canonical form. Use this attribute in policy checks.",
	"api_version":       "The route's version, such as `v2`, or `latest` for an unversioned route.",
	"api_resource":      "The endpoint with a placeholder for its table, such as `GET /now/v2/table/{tableName}`.",
	"table":             "The table of a Table API or Aggregate API endpoint, else null.",
	"import_set_table":  "The staging table of an Import Set API endpoint, else null.",
	"role_id":           "The role's sys_id, or null.",
	"user_id":           "The user's sys_id, or null.",
	"scope": "The sys_id of the application that contains the rule, which is `global` for the global " +
		"scope.",
	"instance": "The host name of the instance that stores the rule, and any path prefix.",
}

// newRuleModel converts rule to a model. label is the value of its user or role attribute, and host of its instance
// attribute.
func newRuleModel(rule ratelimit.Rule, label, host string) ruleModel {
	m := ruleModel{
		ID:              types.StringValue(rule.ID),
		Name:            types.StringValue(rule.Name),
		Endpoint:        types.StringValue(rule.Endpoint.Canonical),
		RequestsPerHour: newNumberValue(rule.Limit),
		ApplyTo:         toNullableString(string(rule.Audience.Kind)),
		Active:          types.BoolValue(rule.Active),
		API:             toNullableString(rule.API),
		Scope:           toNullableString(rule.Scope),
		Instance:        types.StringValue(host),
	}
	m.setEndpointAttributes(rule.Endpoint)
	if reference, id := m.getAudienceFields(); reference != nil {
		*reference = types.StringValue(cmp.Or(label, clearedReference))
		*id = toNullableString(rule.Audience.ID)
	}
	return m
}

// setEndpointAttributes sets the computed attributes that are derived from endpoint.
func (m *ruleModel) setEndpointAttributes(endpoint ratelimit.Endpoint) {
	m.RestAPIResource = toNullableString(endpoint.Canonical)
	m.APIVersion = toNullableString(endpoint.Version)
	m.APIResource = toNullableString(endpoint.Resource)
	m.Table = toNullableString(endpoint.Table)
	m.ImportSetTable = toNullableString(endpoint.ImportSetTable)
}

// getAudienceFields returns pointers to role and role_id, or to user and user_id, according to apply_to. It returns nil
// for any other apply_to.
func (m *ruleModel) getAudienceFields() (reference, id *types.String) {
	switch ratelimit.AudienceKind(m.ApplyTo.ValueString()) {
	case ratelimit.UsersWithRole:
		return &m.Role, &m.RoleID
	case ratelimit.SingleUser:
		return &m.User, &m.UserID
	default:
		return nil, nil
	}
}

// toRule converts m to a rule. Unknown attributes become zero values.
func (m *ruleModel) toRule() ratelimit.Rule {
	rule := ratelimit.Rule{
		ID:       m.ID.ValueString(),
		Name:     strings.TrimSpace(m.Name.ValueString()),
		Endpoint: ratelimit.ParseStoredEndpoint(m.Endpoint.ValueString()),
		API:      strings.TrimSpace(m.API.ValueString()),
		Limit:    toInt64(m.RequestsPerHour),
		Active:   m.Active.ValueBool(),
		Audience: ratelimit.Audience{Kind: ratelimit.AudienceKind(m.ApplyTo.ValueString())},
		Scope:    m.Scope.ValueString(),
	}
	if strings.EqualFold(rule.API, rule.Endpoint.API) {
		rule.API = rule.Endpoint.API
	}
	if reference, id := m.getAudienceFields(); reference != nil {
		rule.Audience.Principal = ratelimit.ParsePrincipal(reference.ValueString())
		rule.Audience.ID = cmp.Or(id.ValueString(), rule.Audience.ID)
	}
	return rule
}

// hasKnownPrecedenceInputs reports whether every attribute that determines precedence is known.
func (m *ruleModel) hasKnownPrecedenceInputs() bool {
	return !m.Endpoint.IsUnknown() && !m.RequestsPerHour.IsUnknown() && !m.Active.IsUnknown() &&
		!m.ApplyTo.IsUnknown() && !m.Role.IsUnknown() && !m.User.IsUnknown()
}

// mergeActual returns the model of actual, but keeps each value of m that is equivalent. If isAudienceUnchanged is
// true, it keeps the user or role of m even if actual has another name.
func (m *ruleModel) mergeActual(actual ratelimit.Rule, host string, isAudienceUnchanged bool) ruleModel {
	merged, current := newRuleModel(actual, ratelimit.LabelOf(actual.Audience.Principal), host), m.toRule()
	if current.Name == actual.Name && !m.Name.IsNull() {
		merged.Name = m.Name
	}
	if current.Endpoint.Canonical == actual.Endpoint.Canonical && !m.Endpoint.IsNull() {
		merged.Endpoint = m.Endpoint
	}
	if current.Limit == actual.Limit && !m.RequestsPerHour.IsNull() {
		merged.RequestsPerHour = m.RequestsPerHour
	}
	if current.API != "" && strings.EqualFold(current.API, actual.API) {
		merged.API = m.API
	}
	reference, _ := m.getAudienceFields()
	if reference == nil || current.Audience.Kind != actual.Audience.Kind {
		return merged
	}
	if isAudienceUnchanged || actual.Audience.MatchesReference(reference.ValueString()) {
		mergedReference, _ := merged.getAudienceFields()
		*mergedReference = *reference
	}
	return merged
}

// toNullableString returns text as a value, or null if text is empty.
func toNullableString(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

// normalizeSysID trims text, and converts it to lower case if it is a sys_id.
func normalizeSysID(text string) string { return ratelimit.ParsePrincipal(text).Label() }
