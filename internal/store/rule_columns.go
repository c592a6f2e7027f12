package store

import (
	"strconv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// endpointColumn is the column that requests are matched by. The instance derives it from the route and table.
const endpointColumn = "rest_api_resource"

// column describes how one column of the rules table is decoded and encoded.
type column struct {
	name string
	// attribute is the Terraform attribute name. It is set only for writable columns.
	attribute string
	// isRequired is true if a rule without this column counts as partly hidden.
	isRequired bool
	// audienceKind, if set, restricts the column to that kind. For other kinds it is written as "" and not read.
	audienceKind ratelimit.AudienceKind
	// isRoute is true for the columns that endpointColumn is derived from. They are decoded together.
	isRoute bool
	read    func(rule *Stored, value string)
	write   func(rule ratelimit.Rule) string // nil for a read-only column
}

// ruleColumns lists the columns in decoding order: the audience kind precedes the columns that depend on it.
var ruleColumns = []column{
	{name: "sys_id", read: func(r *Stored, v string) { r.ID = v }},
	{
		name: "name", attribute: "name", isRequired: true,
		read:  func(r *Stored, v string) { r.Name = strings.TrimSpace(v) },
		write: func(r ratelimit.Rule) string { return r.Name },
	},
	{
		name: "active", attribute: "active", isRequired: true,
		read:  func(r *Stored, v string) { r.Active = v == "true" },
		write: func(r ratelimit.Rule) string { return strconv.FormatBool(r.Active) },
	},
	{
		name: "api", attribute: "api", isRequired: true,
		read:  func(r *Stored, v string) { r.API = v },
		write: func(r ratelimit.Rule) string { return r.API },
	},
	{
		name: "version", attribute: "api_version", isRoute: true,
		write: func(r ratelimit.Rule) string { return r.Endpoint.Version },
	},
	{
		name: "api_resource", attribute: "api_resource", isRoute: true,
		write: func(r ratelimit.Rule) string { return r.Endpoint.Resource },
	},
	{
		name: "table", attribute: "table", isRoute: true,
		write: func(r ratelimit.Rule) string { return r.Endpoint.Table },
	},
	{
		name: "import_set_table", attribute: "import_set_table", isRoute: true,
		write: func(r ratelimit.Rule) string { return r.Endpoint.ImportSetTable },
	},
	{
		name: endpointColumn, isRequired: true,
		read: func(r *Stored, v string) { r.IsNonCanonical = v != r.Endpoint.Canonical },
	},
	{
		name: "requests", attribute: "requests_per_hour", isRequired: true,
		read:  func(r *Stored, v string) { r.Limit = parseLimit(v) },
		write: func(r ratelimit.Rule) string { return strconv.FormatInt(r.Limit, 10) },
	},
	{
		name: "type", attribute: "apply_to", isRequired: true,
		read:  func(r *Stored, v string) { r.Audience.Kind = parseAudienceKind(v) },
		write: func(r ratelimit.Rule) string { return columnsByAudience[r.Audience.Kind].choice },
	},
	{
		name: "role", attribute: "role", isRequired: true, audienceKind: ratelimit.UsersWithRole,
		read: readAudienceID, write: writeAudienceID,
	},
	{name: "role.name", audienceKind: ratelimit.UsersWithRole, read: readAudienceName},
	{
		name: "user", attribute: "user", isRequired: true, audienceKind: ratelimit.SingleUser,
		read: readAudienceID, write: writeAudienceID,
	},
	{name: "user.user_name", audienceKind: ratelimit.SingleUser, read: readAudienceName},
	{name: "user.active", audienceKind: ratelimit.SingleUser, read: func(r *Stored, v string) { r.userActive = v }},
	{name: "sys_scope", read: func(r *Stored, v string) { r.Scope = v }},
	{name: "sys_created_by", read: func(r *Stored, v string) { r.Audit.CreatedBy = v }},
	{name: "sys_created_on", read: func(r *Stored, v string) { r.Audit.CreatedAt = parseTimeOrZero(v) }},
	{name: "sys_updated_by", read: func(r *Stored, v string) { r.Audit.UpdatedBy = v }},
	{name: "sys_updated_on", read: func(r *Stored, v string) { r.Audit.UpdatedAt = parseTimeOrZero(v) }},
}

// RulesTable is the rules table, with all columns that the store reads.
var RulesTable = func() servicenow.Table {
	table := servicenow.Table{Name: ratelimit.RulesTable}
	for _, column := range ruleColumns {
		table.Columns = append(table.Columns, column.name)
	}
	return table
}()

// WrittenAttributes returns the attribute names of the writable columns.
func WrittenAttributes() []string {
	var attributes []string
	for _, column := range ruleColumns {
		if column.write != nil {
			attributes = append(attributes, column.attribute)
		}
	}
	return attributes
}

func (c column) appliesTo(rule ratelimit.Rule) bool {
	return c.audienceKind == "" || c.audienceKind == rule.Audience.Kind
}

// audienceColumns is the type choice and the reference column of one audience kind.
type audienceColumns struct{ choice, reference string }

var columnsByAudience = map[ratelimit.AudienceKind]audienceColumns{
	ratelimit.AllUsers:      {choice: "All"},
	ratelimit.UsersWithRole: {choice: "Role", reference: "role"},
	ratelimit.SingleUser:    {choice: "User", reference: "user"},
}

func parseAudienceKind(choice string) ratelimit.AudienceKind {
	for kind, columns := range columnsByAudience {
		if strings.EqualFold(choice, columns.choice) {
			return kind
		}
	}
	return ""
}

func readAudienceID(r *Stored, id string)     { r.Audience.ID = id }
func writeAudienceID(r ratelimit.Rule) string { return r.Audience.ID }
func readAudienceName(r *Stored, name string) { r.Audience.Name, r.isNameReadable = name, true }

func parseLimit(text string) int64 {
	limit, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return max(limit, 0)
}

func parseTimeOrZero(text string) time.Time {
	timestamp, _ := time.Parse(time.DateTime, text)
	return timestamp
}
