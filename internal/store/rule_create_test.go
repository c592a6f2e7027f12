package store

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// forEachSysIDQuirk runs test as a subtest for each way that an instance can treat a client's sys_id.
func forEachSysIDQuirk(t *testing.T, test func(t *testing.T, f *fixture.Instance)) {
	t.Helper()
	for name, quirks := range map[string]simulator.Quirks{
		"sys_id accepted":              {},
		"sys_id ignored":               {IgnoresClientSysID: true},
		"sys_id ignored, unique names": {IgnoresClientSysID: true, UniqueNames: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fixture.New(t, quirks))
		})
	}
}

// addITILRule adds a rule for the user itil directly to the instance, and returns its sys_id.
func addITILRule(f *fixture.Instance, name, createdBy string) string {
	return f.AddRule(row{"name": name, "type": "User", "user": f.UserID("itil"), "sys_created_by": createdBy})
}

func assertNameConflict(t *testing.T, created Stored, err error) {
	t.Helper()
	if created.ID != "" || !errs.Is[*ratelimit.NameConflictError](err) {
		t.Errorf("Create() = %v, %v, expected no rule and a NameConflictError", created, err)
	}
}

func TestStore_ResponseLostAfterCommit_WritesExactlyOnce(t *testing.T) {
	faults := map[string]simulator.Fault{
		"dropped connection": simulator.AfterCommit(simulator.DropConnection),
		"timeout":            simulator.AfterCommit(simulator.NeverRespond),
		"202":                simulator.AfterCommit(simulator.RespondAccepted),
		"truncated body":     simulator.TruncateBody,
		"truncated JSON":     simulator.TruncateJSON,
	}
	for _, status := range []int{403, 500, 502, 503, 504, 507} {
		faults[fmt.Sprint(status)] = simulator.AfterCommit(simulator.RespondStatus(status))
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachSysIDQuirk(t, func(t *testing.T, f *fixture.Instance) {
				t.Helper()
				if name == "timeout" {
					f.RequestTimeout = time.Second
				}
				s := newTestStore(f)
				for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodDelete} {
					f.InjectFault(method, rulesTable, 1, fault)
				}
				created, err := s.Create(t.Context(), newTestRule("itil"))
				fixture.RequireNoError(t, err)
				fixture.AssertEqual(t, "inserts", len(f.DrainTraffic().Filter(http.MethodPost, rulesTable)), 1)
				assertManagedIDs(t, f, created.ID)

				desired := created.Rule
				desired.Limit = 5
				updated, err := s.Update(t.Context(), created.Rule, desired)
				fixture.RequireNoError(t, err)
				fixture.AssertEqual(t, "returned limit", updated.Limit, 5)
				fixture.AssertEqual(t, "stored limit", f.ListManagedRules()[0]["requests"], "5")

				_, err = s.Delete(t.Context(), created.ID)
				fixture.RequireNoError(t, err)
				assertManagedIDs(t, f)
			})
		})
	}
}

func TestCreate_AttemptNotYetCommitted_RetriesAndLeavesOneRow(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"dropped connection":              simulator.DropConnection,
		"202":                             simulator.RespondAccepted,
		"408":                             simulator.RespondStatus(http.StatusRequestTimeout),
		"500":                             simulator.RespondStatus(http.StatusInternalServerError),
		"full queue":                      simulator.RespondQueueFull,
		"dropped connection, late commit": simulator.WithDelayedCommit(simulator.DropConnection),
		"504, late commit":                simulator.WithDelayedCommit(simulator.RespondStatus(504)),
	} {
		for audience, user := range map[string]string{"all users": "", "one user": "itil"} {
			t.Run(name+"/"+audience, func(t *testing.T) {
				forEachSysIDQuirk(t, func(t *testing.T, f *fixture.Instance) {
					t.Helper()
					f.InjectFault(http.MethodPost, rulesTable, 1, fault)
					created, err := newTestStore(f).Create(t.Context(), newTestRule(user))
					fixture.RequireNoError(t, err)
					assertManagedIDs(t, f, created.ID)
				})
			})
		}
	}
}

func TestCreate_RejectedInsert_DoesNotClaimAnotherWorkspacesRule(t *testing.T) {
	forEachSysIDQuirk(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		s := newTestStore(f)
		fixture.RequireNoError(t, s.loadCache(t.Context())) // the cache predates the other workspace's rule
		foreign, err := newTestStore(f).Create(t.Context(), newTestRule(""))
		fixture.RequireNoError(t, err)

		created, err := s.Create(t.Context(), newTestRule(""))
		assertNameConflict(t, created, err)
		assertErrorContains(t, err, foreign.ID)
	})
}

func TestCreate_LostResponse_DoesNotClaimConcurrentInsert(t *testing.T) {
	for name, test := range map[string]struct {
		quirks simulator.Quirks
		insert func(f *fixture.Instance)
	}{
		"by another workspace": {
			insert: func(f *fixture.Instance) { _, _ = newTestStore(f).Create(t.Context(), newTestRule("itil")) },
		},
		"by another account": {
			quirks: simulator.Quirks{IgnoresClientSysID: true},
			insert: func(f *fixture.Instance) { addITILRule(f, "a", "admin") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, test.quirks)
			f.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
				test.insert(f)
				simulator.DropConnection(x)
			})
			created, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
			assertNameConflict(t, created, err)
			fixture.AssertEqual(t, "rows", len(f.ListRows(rulesTable, row{"name": "a"})), 1)
		})
	}
}

func TestCreate_UnverifiableCreator_NeverClaimsRow(t *testing.T) {
	for name, preventVerification := range map[string]func(*fixture.Instance){
		"403": func(f *fixture.Instance) { f.DenyAccess(simulator.UsersTable) },
		"429": func(f *fixture.Instance) {
			f.InjectFault("", simulator.UsersTable, simulator.Always, simulator.RespondRateLimited("r", "3000"))
		},
		"hidden column": func(f *fixture.Instance) { f.HideColumn(rulesTable, "sys_created_by", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
			f.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
				addITILRule(f, "a", "terra")
				preventVerification(f)
				simulator.DropConnection(x)
			})
			pending, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
			if !errs.Is[*UnconfirmedError](err) || !isGeneratedSysID(pending.ID) {
				t.Errorf("Create() = %v, %v, expected a generated sys_id and an UnconfirmedError", pending, err)
			}

			missing := MissingRule{Rule: pending.Rule, Unconfirmed: true}
			found, err := newTestStore(f).FindSuccessors(t.Context(), missing)
			if len(found) > 0 || !errs.Is[*UnverifiedCreatorError](err) {
				t.Errorf("FindSuccessors() = %v, %v, expected an UnverifiedCreatorError", found, err)
			}
			f.ClearFaults()
			f.ClearACLs()
			if found, err := newTestStore(f).FindSuccessors(t.Context(), missing); len(found) > 0 || err != nil {
				t.Errorf("FindSuccessors() with full access = %v, %v, expected no rules", found, err)
			}
			fixture.AssertEqual(t, "rows", len(f.ListRows(rulesTable, row{"name": "a"})), 1)
		})
	}
}

func TestCreate_Retry_DoesNotDeleteAnotherAccountsRow(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
	f.InjectFault(http.MethodPost, rulesTable, 1, simulator.DropConnection)
	f.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
		addITILRule(f, "a", "admin")
		f.DenyAccess(simulator.UsersTable)
		simulator.PassThrough(x)
	})
	_, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "rows", len(f.ListRows(rulesTable, row{"name": "a"})), 2)
}

func TestCreate_ManyLostResponses_RowsReadGrowLinearly(t *testing.T) {
	const ruleCount = 200
	forEachSysIDQuirk(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		var postCount atomic.Int64
		f.InjectFault(http.MethodPost, rulesTable, simulator.Always, func(x *simulator.Exchange) {
			if postCount.Add(1)%4 == 0 {
				simulator.AfterCommit(simulator.RespondStatus(http.StatusBadGateway))(x)
			} else {
				simulator.PassThrough(x)
			}
		})
		s := newTestStore(f)
		var group sync.WaitGroup
		for i := range ruleCount {
			rule := newTestRule(f.AddUser(fmt.Sprint("svc_", i)))
			rule.Name = fmt.Sprint("Rule ", i)
			group.Go(func() {
				if _, err := s.Create(t.Context(), rule); err != nil {
					t.Errorf("Create(%q) error = %v, expected nil", rule.Name, err)
				}
			})
		}
		group.Wait()
		fixture.AssertEqual(t, "rows", len(f.ListManagedRules()), ruleCount)
		if rowCount := f.DrainTraffic().RowCount; rowCount > 3*ruleCount {
			t.Errorf("rows read = %d, expected at most %d", rowCount, 3*ruleCount)
		}
	})
}

func TestCreate_LostResponse_DoesNotClaimSimilarRuleOfSameAccount(t *testing.T) {
	rule, otherID := newTestRule("itil"), strings.Repeat("1", 32)
	rule.Name = "ITIL reads"
	for faultName, fault := range map[string]simulator.Fault{
		"not committed": simulator.DropConnection, "committed": simulator.AfterCommit(simulator.DropConnection),
	} {
		for otherName, active := range map[string]string{"ITIL": "true", rule.Name: "false"} {
			t.Run(faultName+"/"+otherName, func(t *testing.T) {
				forEachSysIDQuirk(t, func(t *testing.T, f *fixture.Instance) {
					t.Helper()
					f.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
						f.AddRule(row{
							"sys_id": otherID, "name": otherName, "active": active,
							"type": "User", "user": f.UserID("itil"), "sys_created_by": simulator.ServiceAccount,
						})
						fault(x)
					})
					created, err := newTestStore(f).Create(t.Context(), rule)
					if created.ID == otherID || (err != nil && !errs.Is[*ratelimit.NameConflictError](err)) {
						t.Errorf("Create() = %v, %v, expected a new rule or a NameConflictError", created, err)
					}
					fixture.AssertEqual(
						t,
						"rows of the other rule",
						len(f.ListRows(rulesTable, row{"sys_id": otherID})),
						1,
					)
				})
			})
		}
	}
}

func TestCreate_RowWithGeneratedSysID_ExcludesOtherCandidates(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
		addITILRule(f, "a", simulator.ServiceAccount)
		simulator.AfterCommit(simulator.DropConnection)(x)
	})
	created, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "isGeneratedSysID(created.ID)", isGeneratedSysID(created.ID), true)
	fixture.AssertEqual(t, "rows", len(f.ListManagedRules()), 2)
}

func TestCreate_LostResponsesWithTruncatedNames_EachReturnsItsOwnRow(t *testing.T) {
	for name, ignoresSysID := range map[string]bool{"sys_id accepted": false, "sys_id ignored": true} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: ignoresSysID, MaxNameLength: 10})
			ids := []string{3: addITILRule(f, "A long nam", simulator.ServiceAccount)}
			f.InjectFault(http.MethodPost, rulesTable, 1, simulator.DropConnection)
			f.InjectFault(http.MethodPost, rulesTable, 3, simulator.AfterCommit(simulator.DropConnection))
			s := newTestStore(f)
			var group sync.WaitGroup
			for i := range 3 {
				group.Go(func() {
					rule := newTestRule("itil")
					rule.Name = fmt.Sprint("A long name ", i)
					created, err := s.Create(t.Context(), rule)
					mismatch := fmt.Sprintf(`name was sent as %q and stored as "A long nam"`, rule.Name)
					assertErrorContains(t, err, mismatch, "holds only 10 characters")
					ids[i] = created.ID
				})
			}
			group.Wait()
			assertManagedIDs(t, f, ids...)
		})
	}
}

func TestCreate_LostResponseAndHiddenRow_DoesNotRetry(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
	f.HideRows(rulesTable, func(r row) bool { return r["name"] == "a" || r["name"] == "Shipped rule 00" })
	f.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(simulator.DropConnection))
	_, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
	assertErrorContains(t, err, "hides a new row")
	fixture.AssertEqual(t, "rows", len(f.ListManagedRules()), 1)
}

func TestCreate_DroppedValue_NamesAttributeAndDeletesRow(t *testing.T) {
	for column, attribute := range map[string]string{
		"type": "apply_to", "user": "user", "requests": "requests_per_hour",
	} {
		t.Run(column, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
			f.SetColumnReadOnly(rulesTable, column)
			f.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(simulator.DropConnection))
			created, err := newTestStore(f).Create(t.Context(), newTestRule("itil"))
			assertErrorContains(t, err, "the value of "+attribute+" was sent as", "may not write")
			fixture.AssertEqual(t, "sys_id", created.ID, "")
			assertManagedIDs(t, f)
		})
	}
}

func TestCreate_DuplicateRowAndFieldMismatch_ReportsBoth(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true, MaxNameLength: 40})
	f.InjectFault(http.MethodPost, rulesTable, 1, simulator.WithDelayedCommit(simulator.DropConnection))
	f.InjectFault(http.MethodDelete, rulesTable, simulator.Always, simulator.RespondStatus(http.StatusBadRequest))
	rule := newTestRule("itil")
	rule.Name = strings.Repeat("long ", 10) + "name"
	_, err := newTestStore(f).Create(t.Context(), rule)
	if !errs.Is[*FieldMismatchError](err) || errs.Is[*DuplicateInsertError](err) {
		t.Errorf("Create() error = %v, expected a FieldMismatchError that wraps no DuplicateInsertError", err)
	}
	assertErrorContains(t, err, "a possible duplicate row")
}

func TestCreate_CacheReloadedDuringInsert_IdentifiesOwnRow(t *testing.T) {
	t.Parallel()
	f := fixture.New(t, simulator.Quirks{IgnoresClientSysID: true})
	s := newTestStore(f)
	f.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(func(x *simulator.Exchange) {
		f.TriggerRateLimitWait(s.client)
		_ = s.loadCache(t.Context())
		simulator.DropConnection(x)
	}))
	created, err := s.Create(t.Context(), newTestRule("itil"))
	fixture.RequireNoError(t, err)
	assertManagedIDs(t, f, created.ID)
}
