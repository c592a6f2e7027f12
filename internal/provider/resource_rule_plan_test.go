package provider

import "testing"

func TestRuleResource_InvalidConfig_FailsPlan(t *testing.T) {
	for name, test := range map[string]struct {
		overrides      blockArgs
		expectedPhrase string
	}{
		"endpoint without method": {blockArgs{"endpoint": "/api/now/table/incident"}, `"GET /now/table/incident"`},
		"endpoint with sys_id": {
			blockArgs{"endpoint": "PUT /now/table/problem/" + unknownSysID}, `"PUT /now/table/problem/{sys_id}"`,
		},
		"missing user": {blockArgs{"apply_to": "single_user"}, `apply_to = "single_user" requires user`},
		"unexpected role": {
			blockArgs{"role": "itil", "apply_to": "all_users"}, `Remove role, or set apply_to = "users_with_role"`,
		},
		"limit above maximum": {blockArgs{"requests_per_hour": int64(2147483648)}, "between 0 and 2147483647"},
		"zero limit":          {blockArgs{"requests_per_hour": 0}, "a limit of 0"},
		"blank name":          {blockArgs{"name": " "}, "name cannot be empty"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			env.addRuleResource("a", test.overrides)
			env.plan().assertError(test.expectedPhrase)
		})
	}
}

func TestRuleResource_DuplicateNewName_FailsPlan(t *testing.T) {
	env := newProtocolEnv(t)
	env.addRuleResource("same", blockArgs{"user": "itil"})
	env.addRuleResource("same", blockArgs{"user": "admin"})
	env.plan().assertError(`Two new rules are both named "same"`)
}
