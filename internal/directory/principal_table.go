package directory

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// The tables of users and roles.
var (
	UsersTable = servicenow.Table{Name: "sys_user", Columns: []string{"sys_id", "user_name", "active"}}
	RolesTable = servicenow.Table{Name: "sys_user_role", Columns: []string{"sys_id", "name"}}
)

// candidates are the rows that match a name or sys_id.
type candidates struct {
	entries []ratelimit.DirectoryEntry
	// isHidden is true if entries is empty and an ACL hides a matching row.
	isHidden bool
}

// principalTable looks up users or roles by name or sys_id.
type principalTable struct {
	source     *lookup.Source
	kindName   string
	table      servicenow.Table
	nameColumn string
	cache      *lookup.Cache[candidates]
}

func newPrincipalTable(source *lookup.Source, kind ratelimit.AudienceKind) *principalTable {
	t := &principalTable{source: source, kindName: "user", table: UsersTable, nameColumn: "user_name"}
	if kind == ratelimit.UsersWithRole {
		t.kindName, t.table, t.nameColumn = "role", RolesTable, "name"
	}
	t.cache = lookup.NewCache(source, t.fetchCandidates).
		WithPrefetch(lookup.PrefetchOptions[candidates]{
			Fetch: t.prefetchByPrefix, IsSmallTable: kind == ratelimit.UsersWithRole,
		})
	return t
}

func (t *principalTable) decodeEntry(record servicenow.Record) ratelimit.DirectoryEntry {
	return ratelimit.DirectoryEntry{
		ID: record.ID(), Name: record[t.nameColumn],
		Inactive: record["active"] == "false",
	}
}

// fetchCandidates returns the candidates for each of references. It queries the column that a reference's format
// suggests and then the other, since a name can be 32 hex digits and a sys_id can have another format.
func (t *principalTable) fetchCandidates(ctx context.Context, references []string) (map[string]candidates, error) {
	var ids, names []string
	for _, reference := range references {
		if ratelimit.IsSysID(reference) {
			ids = append(ids, reference)
		} else {
			names = append(names, reference)
		}
	}
	found := map[string]candidates{}
	for _, attempt := range []struct {
		column     string
		references []string
	}{{"sys_id", ids}, {t.nameColumn, names}, {"sys_id", names}, {t.nameColumn, ids}} {
		unresolved := slices.DeleteFunc(slices.Clone(attempt.references), func(reference string) bool {
			return len(found[reference].entries) > 0 || found[reference].isHidden
		})
		if err := t.fetchByColumn(ctx, attempt.column, unresolved, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (t *principalTable) fetchByColumn(
	ctx context.Context,
	column string,
	references []string,
	found map[string]candidates,
) error {
	rows := lookup.Selection{Table: t.table, Column: column}
	for _, reference := range references {
		rows.Values = append(rows.Values, listNameVariants(reference)...)
	}
	rows.Values = slices.Compact(slices.Sorted(slices.Values(rows.Values)))

	entries := map[string][]ratelimit.DirectoryEntry{} // by case-folded value
	hidden, err := t.source.ScanByKey(ctx, rows, func(record servicenow.Record) error {
		value, entry := ratelimit.NormalizeName(record[column]), t.decodeEntry(record)
		if !slices.Contains(entries[value], entry) {
			entries[value] = append(entries[value], entry)
		}
		return t.table.RequireColumns(record, column)
	})
	for _, reference := range references {
		isHidden := slices.ContainsFunc(listNameVariants(reference), func(value string) bool { return hidden[value] })
		found[reference] = candidates{entries: entries[ratelimit.NormalizeName(reference)], isHidden: isHidden}
	}
	return err
}

// listNameVariants returns the values to query for reference: as given and in lower case, since comparison may be
// case-sensitive, and both in NFD, since Terraform normalizes strings to NFC and the instance does not.
func listNameVariants(reference string) []string {
	lower := ratelimit.NormalizeName(reference)
	return []string{reference, lower, norm.NFD.String(reference), norm.NFD.String(lower)}
}

// prefetchByPrefix returns up to maxRows rows whose name starts with the common prefix of requestedKeys. Integration
// users often share a prefix such as svc_.
func (t *principalTable) prefetchByPrefix(
	ctx context.Context,
	requestedKeys []string,
	maxRows int,
) (lookup.PrefetchResult[candidates], error) {
	var query servicenow.Query
	if prefix := findCommonPrefix(slices.DeleteFunc(requestedKeys, ratelimit.IsSysID)); prefix != "" {
		query = servicenow.StartsWith(t.nameColumn, prefix)
	}
	found := map[string]candidates{}
	_, err := t.source.ScanVisible(ctx, t.table, query, maxRows, func(record servicenow.Record) error {
		entry := t.decodeEntry(record)
		for _, key := range slices.Compact([]string{entry.ID, entry.Name}) {
			found[key] = candidates{entries: append(found[key].entries, entry)}
		}
		return nil
	})
	return lookup.PrefetchResult[candidates]{Values: found}, err
}

func findCommonPrefix(names []string) string {
	if len(names) == 0 {
		return ""
	}
	prefix, last := []rune(slices.Min(names)), slices.Max(names)
	for !strings.HasPrefix(last, string(prefix)) {
		prefix = prefix[:len(prefix)-1]
	}
	return strings.TrimSpace(string(prefix))
}
