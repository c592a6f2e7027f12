package directory

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// The tables that list valid Table API targets.
var (
	TablesTable = servicenow.Table{Name: "sys_db_object", Columns: []string{"sys_id", "name"}}
	ViewsTable  = servicenow.Table{Name: "sys_db_view", Columns: []string{"sys_id", "name"}}
)

// FindMissingTables returns the names that match neither a table nor a database view.
func (d *Directory) FindMissingTables(ctx context.Context, names []string) ([]string, error) {
	for _, list := range []*lookup.Cache[bool]{d.tables, d.views} {
		listed, err := list.Get(ctx, names...)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return listed[name] })
	}
	return names, nil
}

func newTableNameCache(source *lookup.Source, table servicenow.Table) *lookup.Cache[bool] {
	collect := func(listed map[string]bool) lookup.Visitor {
		return func(record servicenow.Record) error {
			listed[record["name"]] = true
			return table.RequireColumns(record, "name")
		}
	}
	fetch := func(ctx context.Context, names []string) (map[string]bool, error) {
		listed := map[string]bool{}
		return listed, source.ScanAllIn(
			ctx,
			lookup.Selection{Table: table, Column: "name", Values: names},
			collect(listed),
		)
	}
	readAll := func(ctx context.Context, _ []string, maxRows int) (lookup.PrefetchResult[bool], error) {
		listed := map[string]bool{}
		coverage, err := source.ScanVisible(ctx, table, servicenow.Query{}, maxRows, collect(listed))
		return lookup.PrefetchResult[bool]{Values: listed, IsComplete: coverage.IsComplete()}, err
	}
	return lookup.NewCache(source, fetch).WithPrefetch(lookup.PrefetchOptions[bool]{Fetch: readAll, IsSmallTable: true})
}
