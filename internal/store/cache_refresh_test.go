package store

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRefresh_OverlappingWrite_IsNotOverwritten(t *testing.T) {
	reads := map[string]func(s *Store, id string) error{
		"by endpoint": func(s *Store, _ string) error {
			return s.refreshSelection(t.Context(), Selection{Endpoints: []string{incidents.Canonical}})
		},
		"by sys_id": func(s *Store, id string) error {
			_, err := s.refreshRule(t.Context(), id)
			return err
		},
	}
	writes := map[string]struct {
		write          func(s *Store, rule ratelimit.Rule) error
		expectedLimits string
	}{
		"update": {func(s *Store, rule ratelimit.Rule) error {
			updated := rule
			updated.Limit = 7
			_, err := s.Update(t.Context(), rule, updated)
			return err
		}, "[7]"},
		"delete": {func(s *Store, rule ratelimit.Rule) error {
			_, err := s.Delete(t.Context(), rule.ID)
			return err
		}, "[]"},
	}
	for readName, read := range reads {
		for writeName, test := range writes {
			t.Run(readName+"/"+writeName, func(t *testing.T) {
				f := fixture.New(t, simulator.Quirks{})
				s := newTestStore(f)
				created, err := s.Create(t.Context(), newTestRule(""))
				fixture.RequireNoError(t, err)
				// The write completes after the server has built the response, and before the client receives it.
				f.InjectFault(http.MethodGet, rulesTable, 1, func(x *simulator.Exchange) {
					response := x.Execute()
					if err := test.write(s, created.Rule); err != nil {
						t.Errorf("%s returned %v, expected no error", writeName, err)
					}
					x.Send(response)
				})
				fixture.RequireNoError(t, read(s, created.ID))

				cached, err := s.ListVisibleRulesByEndpoint(t.Context(), incidents.Canonical)
				fixture.RequireNoError(t, err)
				var limits []int64
				for _, rule := range cached[incidents.Canonical] {
					limits = append(limits, rule.Limit)
				}
				fixture.AssertEqual(t, "cached limits", fmt.Sprint(limits), test.expectedLimits)
			})
		}
	}
}
