package review

import (
	"errors"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

func TestCheckAdoption_ExistingRules_AdoptedOnlyIfEqual(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 100)
	newCreate := func(planned limits) reconcile.PolicyChange {
		change := f.newPolicyChange(planned)
		change.Applied, change.IsCreate = reconcile.Policy{}, true
		return change
	}
	matching := newCreate(limits{allUsers: 100, userAudience("ann"): 5})
	if err := matching.Validate(); err != nil {
		t.Errorf("Validate() = %v, expected nil", err)
	}
	assertFindings(t, CheckAdoption(matching), policySubject+`adopts 1 existing rule|"all"`)

	for name, planned := range map[string]limits{
		"other limit":    {allUsers: 101},
		"other audience": {userAudience("ann"): 100},
	} {
		t.Run(name, func(t *testing.T) {
			err := newCreate(planned).Validate()
			if adoptionErr, ok := errors.AsType[*reconcile.AdoptionError](err); !ok || len(adoptionErr.Rules) != 1 {
				t.Errorf("Validate() = %#v, expected an AdoptionError with 1 rule", err)
			}
		})
	}
}

func TestValidate_ZeroLimit_KeptButNotWritten(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("zero", userAudience("ann"), 0)
	if err := f.newPolicyChange(limits{userAudience("ann"): 0, allUsers: 5}).Validate(); err != nil {
		t.Errorf("Validate() with an existing limit of 0 = %v, expected nil", err)
	}
	err := f.newPolicyChange(limits{userAudience("ann"): 0, allUsers: 0}).Validate()
	if !errs.Is[*reconcile.ZeroLimitError](err) {
		t.Errorf("Validate() with a new limit of 0 = %v, expected a ZeroLimitError", err)
	}
}
