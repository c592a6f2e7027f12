package store

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRuleColumns_EveryColumn_HasDecoderAndAttribute(t *testing.T) {
	for _, column := range ruleColumns {
		isRead := column.read != nil || column.isRoute
		if !isRead || (column.write != nil) != (column.attribute != "") {
			t.Errorf("column %s lacks read, or has only one of write and attribute", column.name)
		}
	}
}

// listZeroFields returns the names of the zero fields of value, including nested structs.
func listZeroFields(value reflect.Value) []string {
	var names []string
	for field, content := range value.Fields() {
		switch {
		case content.IsZero():
			names = append(names, field.Name)
		case content.Kind() == reflect.Struct && field.Type != reflect.TypeFor[time.Time]():
			names = append(names, listZeroFields(content)...)
		}
	}
	return names
}

func TestCreate_EveryRuleField_RoundTrips(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	sent := newTestRule("itil")
	created, err := newTestStore(f).Create(t.Context(), sent)
	fixture.RequireNoError(t, err)
	read, err := newTestStore(f).GetRuleByID(t.Context(), created.ID)
	fixture.RequireNoError(t, err)

	// These fields are zero in a valid Table API rule.
	fixture.AssertEqual(
		t,
		"unset fields",
		fmt.Sprint(listZeroFields(reflect.ValueOf(read.Rule))),
		"[ImportSetTable IsNonCanonical]",
	)
	sent.ID, sent.Audience.ID, sent.Scope, sent.Audit = read.ID, f.UserID("itil"), read.Scope, read.Audit
	fixture.AssertEqual(t, "the rule", read.Rule, sent)
}
