package store

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestFindSuccessors_SameName_RequiresSameEndpointAndAudience(t *testing.T) {
	for name, test := range map[string]struct {
		user, table   string
		expectedCount int
	}{
		"cloned rule":      {"itil", "incident", 1},
		"another user":     {"admin", "incident", 0},
		"another endpoint": {"itil", "problem", 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			f.AddRule(row{"name": "a", "type": "User", "user": f.UserID(test.user), "table": test.table})
			missing := MissingRule{Rule: newTestRule("itil")}
			missing.ID, missing.Audience.ID = "deleted", "the user's sys_id before the clone"
			successors, err := newTestStore(f).FindSuccessors(t.Context(), missing)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "successors", len(successors), test.expectedCount)
		})
	}
}

func TestFindSuccessors_UnconfirmedCreate_AcceptsPrefixOnlyIfTruncated(t *testing.T) {
	const name = "Default limit for every integration of a team (old)"
	for storedName, expectedCount := range map[string]int{name: 1, name[:40]: 1, "Default limit": 0} {
		t.Run(storedName, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
			missing := MissingRule{Rule: newTestRule("itil"), Unconfirmed: true}
			missing.Name, missing.Audience.ID = name, f.UserID("itil")
			addITILRule(f, storedName, simulator.ServiceAccount)
			successors, err := newTestStore(f).FindSuccessors(t.Context(), missing)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "successors", len(successors), expectedCount)
		})
	}
}

func TestCheckNoHiddenSuccessor_HiddenRule_FailsOnlyForSameName(t *testing.T) {
	for name, expectsError := range map[string]bool{"a": true, "other": false} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			addITILRule(f, name, "admin")
			f.HideRows(rulesTable, func(r row) bool { return r["name"] == name })
			err := newTestStore(f).CheckNoHiddenSuccessor(t.Context(), newTestRule(""))
			if expectsError {
				assertErrorContains(t, err, `may be "a" under a new sys_id`)
			} else {
				fixture.RequireNoError(t, err)
			}
		})
	}
}
