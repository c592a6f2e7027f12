package provider

import (
	"context"
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

// fakePrivateState implements privateState in memory.
type fakePrivateState map[string]string

func (p fakePrivateState) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) {
	return []byte(p[key]), nil
}

func (p fakePrivateState) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	p[key] = string(value)
	return nil
}

func TestRulePrivateState_ReleasedFormat_RoundTrips(t *testing.T) {
	const encoded = `{"id":"1","audience_name":"itil","twins":["2"],"unconfirmed":true,"imported":true}`
	expected := rulePrivateState{
		ID: "1", AudienceName: "itil", KnownDuplicateIDs: []string{"2"}, Unconfirmed: true, Imported: true,
	}
	var diags diag.Diagnostics
	actual, found := readPrivateState[rulePrivateState](
		t.Context(),
		fakePrivateState{"rule": encoded},
		rulePrivateKey,
		&diags,
	)
	if !found || !reflect.DeepEqual(actual, expected) {
		t.Errorf("readPrivateState() = %+v, %t, expected %+v, true", actual, found, expected)
	}

	private := fakePrivateState{}
	writePrivateState(t.Context(), private, rulePrivateKey, expected, &diags)
	fixture.AssertEqual(t, "encoded private state", private["rule"], encoded)
	fixture.AssertEqual(t, "diagnostic count", len(diags), 0)
}

func TestReadPrivateState_AbsentOrCorrupt(t *testing.T) {
	for name, test := range map[string]struct {
		encoded                      string
		expectedFound, expectedError bool
	}{
		"absent":  {},
		"corrupt": {encoded: `{"id":1}`, expectedFound: true, expectedError: true},
	} {
		t.Run(name, func(t *testing.T) {
			var diags diag.Diagnostics
			_, found := readPrivateState[rulePrivateState](
				t.Context(),
				fakePrivateState{"k": test.encoded},
				"k",
				&diags,
			)
			fixture.AssertEqual(t, "found", found, test.expectedFound)
			fixture.AssertEqual(t, "HasError()", diags.HasError(), test.expectedError)
		})
	}
}
