package directory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestFind_BatchedOrUnbatched_ReturnsSameResult(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	hidden := f.AddUser("secret")
	f.AddUser("twin")
	f.AddUser("twin")
	f.HideRows(simulator.UsersTable, func(r row) bool { return r.ID() == hidden })
	references := []string{hidden, "0123456789abcdef0123456789abcdef", "secret", "typo", " ITIL ", "twin", "a^b"}
	expected := []string{
		"",
		"*ratelimit.NotFoundError",
		"*ratelimit.LookupError",
		"*ratelimit.NotFoundError",
		"",
		"*ratelimit.AmbiguousError",
		"*ratelimit.LookupError",
	}

	batched := newTestDirectory(f).Find(t.Context(), ratelimit.SingleUser, references...)
	for i, reference := range references {
		alone := newTestDirectory(f).Find(t.Context(), ratelimit.SingleUser, reference)[0]
		for _, match := range []ratelimit.LookupResult{alone, batched[i]} {
			actual := ""
			if match.Err != nil {
				actual = fmt.Sprintf("%T", match.Err)
			}
			fixture.AssertEqual(t, reference, actual, expected[i])
		}
	}
}

func TestFind_ManySequentialLookups_Prefetches(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	d := newTestDirectory(f)
	for i := range 100 {
		f.AddUser(fmt.Sprint("svc_", i))
	}
	traffic := f.CaptureTraffic(func() {
		for i := range 100 {
			name := fmt.Sprint("svc_", i)
			fixture.AssertEqual(t, name, d.Find(t.Context(), ratelimit.SingleUser, name)[0].ID, f.UserID(name))
		}
	})
	fixture.AssertEqual(t, "requests", len(traffic.Requests), 16)
}

func TestFindUncached_CachedNotFound_QueriesAgain(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	d := newTestDirectory(f)
	_ = d.Find(t.Context(), ratelimit.SingleUser, "newcomer")
	id := f.AddUser("newcomer")
	fixture.AssertEqual(
		t,
		"cached result is not found",
		ratelimit.IsNotFound(d.Find(t.Context(), ratelimit.SingleUser, "newcomer")[0].Err),
		true,
	)
	fixture.AssertEqual(t, "uncached sys_id", d.FindUncached(t.Context(), ratelimit.SingleUser, "newcomer")[0].ID, id)
}

func TestListRolesByUser_ManyUsers_QueriesByRoleUnlessHidden(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	var users []string
	for i := range 1000 {
		users = append(users, f.AddUser(fmt.Sprint("svc_", i), []string{"itil", "other"}[i%2]))
	}
	itil := ratelimit.Principal{ID: f.FindID(simulator.RolesTable, "itil"), Name: "itil"}
	assertRoles := func() {
		held, err := newTestDirectory(f).listRolesByUser(t.Context(), users, []ratelimit.Principal{itil})
		fixture.RequireNoError(t, err)
		for i, user := range users {
			fixture.AssertEqual(t, "holds itil", slices.Contains(held[user], itil), i%2 == 0)
		}
	}
	fixture.AssertEqual(t, "requests", len(f.CaptureTraffic(assertRoles).Requests), 1)

	otherUserID := f.UserID("abel.tuter")
	f.HideRows(simulator.GrantsTable, func(r row) bool { return r["user"] == otherUserID })
	assertRoles()
}

func TestFindMissingTables_DatabaseView_IsNotMissing(t *testing.T) {
	missing, err := newTestDirectory(
		fixture.New(t, simulator.Quirks{}),
	).FindMissingTables(t.Context(), []string{"incident", "incident_sla", "typo"})
	if err != nil || !slices.Equal(missing, []string{"typo"}) {
		t.Errorf("FindMissingTables() = %v, %v, expected [typo]", missing, err)
	}
}

type row = simulator.Row

// newTestDirectory returns a Directory with empty caches.
func newTestDirectory(f *fixture.Instance) *Directory { return New(lookup.NewSource(f.NewClient())) }

func TestLoadRoles_InactiveGrant_IsNotHeld(t *testing.T) {
	for name, others := range map[string]int{"by user": 0, "by role": MaxUsersQueriedByID} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			itil := ratelimit.Principal{ID: f.FindID(simulator.RolesTable, "itil"), Name: "itil"}
			users := []ratelimit.Principal{{ID: f.UserID("itil")}, {ID: f.UserID("svc_reporting")}}
			f.AddRow(simulator.GrantsTable, row{"user": users[1].ID, "role": itil.ID, "state": "requested"})
			for i := range others {
				users = append(users, ratelimit.Principal{ID: fmt.Sprint(i)})
			}
			found, err := newTestDirectory(f).LoadRoles(t.Context(), users, []ratelimit.Principal{itil})
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "roles by an active grant", len(found[0].Roles), 1)
			fixture.AssertEqual(t, "roles by a requested grant", len(found[1].Roles), 0)

			f.HideColumn(simulator.GrantsTable, "state", nil)
			_, err = newTestDirectory(f).LoadRoles(t.Context(), users, []ratelimit.Principal{itil})
			if err == nil || !strings.Contains(err.Error(), "is missing the column state") {
				t.Errorf("LoadRoles() error = %v, expected one that names the column state", err)
			}
		})
	}
}

func TestLoadRoles_UnreadableUsers_IdentifiesGuestBySysID(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.DenyAccess(simulator.UsersTable)
	users := []ratelimit.Principal{{ID: simulator.GuestID}, {ID: f.UserID("admin")}}
	found, err := newTestDirectory(f).LoadRoles(t.Context(), users, []ratelimit.Principal{ratelimit.PublicRole})
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "guest holds public", slices.Contains(found[0].Roles, ratelimit.PublicRole), true)
}

func TestGetAPITitleUncached_UnlistedRoute_ReloadsCatalogue(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	d, endpoint := newTestDirectory(f), ratelimit.ParseStoredEndpoint("GET /x_new/things")
	_, err := d.GetAPITitle(t.Context(), endpoint)
	fixture.AssertEqual(t, "is not listed", errors.Is(err, ratelimit.ErrRouteNotListed), true)
	f.AddRoute("Things", "GET", "/x_new/things")
	title, err := d.GetAPITitleUncached(t.Context(), endpoint)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "title", title, "Things")
}
