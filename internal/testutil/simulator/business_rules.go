package simulator

import (
	"regexp"
	"strings"
)

const invalidRuleMessage = "Operation against file 'sys_rate_limit_rules' was aborted by " +
	"Business Rule 'Validate rate limit rule'"

const zeroLimitMessage = "Operation against file 'sys_rate_limit_rules' was aborted by " +
	"Business Rule 'Prevent negative/zero value of Requests'"

var tableRoutePattern = regexp.MustCompile(`now/(v\d+/)?(table|stats|import)/`)

func formatUniqueKeyMessage(table string) string { return "Error during insert of " + table }

// runBusinessRules sets rest_api_resource on row and validates it. It returns the error message, or "" if row is valid.
func (in *Instance) runBusinessRules(row Row) string {
	resource := row["api_resource"]
	if resource == "" {
		return invalidRuleMessage
	}
	if tableRoutePattern.MatchString(resource) {
		placeholder, value := "{tableName}", row["table"]
		if strings.Contains(resource, "{stagingTableName}") {
			placeholder, value = "{stagingTableName}", row["import_set_table"]
		}
		if value == "" {
			return invalidRuleMessage
		}
		resource = strings.Replace(resource, placeholder, value, 1)
	}
	row["rest_api_resource"] = resource

	for _, other := range in.tables[RulesTable].rows {
		if other.ID() == row.ID() {
			continue
		}
		if in.options.UniqueNames && other["name"] == row["name"] {
			return formatUniqueKeyMessage(RulesTable)
		}
		if other["rest_api_resource"] != resource || other["type"] != row["type"] {
			continue
		}
		if row["type"] == "All" ||
			in.options.UniqueAudiences && other["role"] == row["role"] && other["user"] == row["user"] {
			return invalidRuleMessage
		}
	}
	return ""
}
