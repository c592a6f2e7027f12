package store

import (
	"cmp"
	"maps"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Stored is a rule decoded from a row of the rules table.
type Stored struct {
	ratelimit.Rule
	// Err is set if the response omitted a required column.
	Err error

	// isNameReadable is true if the response included the name column of the rule's user or role.
	isNameReadable bool
	// userActive is the user.active column. It is empty if the user does not exist or the column is unreadable.
	userActive string
	// columns is the raw row. It is set only for rows that are verified after a write.
	columns servicenow.Record
}

// decodeRule returns the rule in record. It accepts invalid values, so that one malformed row does not fail a list.
func decodeRule(record servicenow.Record) Stored {
	stored := Stored{Endpoint: ratelimit.ParseStoredEndpoint(extractEndpointText(record))}
	var missingColumns []string
	for _, column := range ruleColumns {
		switch value, isReadable := record[column.name]; {
		case column.isRoute, !column.appliesTo(stored.Rule):
		case isReadable:
			column.read(&stored, value)
		case column.isRequired:
			missingColumns = append(missingColumns, column.name)
		}
	}
	stored.Err = RulesTable.RequireColumns(record, missingColumns...)
	return stored
}

// decodeRuleWithColumns is like [decodeRule], but retains record for verification.
func decodeRuleWithColumns(record servicenow.Record) Stored {
	stored := decodeRule(record)
	stored.columns = record
	return stored
}

// extractEndpointText returns the endpoint of record. It derives it for rows imported from XML, where it is empty.
func extractEndpointText(record servicenow.Record) string {
	if derived := record[endpointColumn]; derived != "" {
		return derived
	}
	return strings.NewReplacer(
		"{tableName}", cmp.Or(record["table"], "{tableName}"),
		"{stagingTableName}", cmp.Or(record["import_set_table"], "{stagingTableName}"),
	).Replace(record["api_resource"])
}

// encodeRule returns all writable columns of rule. Columns of other audience kinds are empty.
func encodeRule(rule ratelimit.Rule) servicenow.Record {
	record := servicenow.Record{}
	for _, column := range ruleColumns {
		switch {
		case column.write == nil:
		case column.appliesTo(rule):
			record[column.name] = column.write(rule)
		default:
			record[column.name] = ""
		}
	}
	return record
}

// diffColumns returns the columns of desired that differ from actual.
func diffColumns(actual, desired servicenow.Record) servicenow.Record {
	changed := maps.Clone(desired)
	maps.DeleteFunc(changed, func(column, value string) bool { return actual[column] == value })
	return changed
}

// containsColumns reports whether record has the same value for each of columns.
func containsColumns(record, columns servicenow.Record) bool {
	return len(diffColumns(record, columns)) == 0
}
