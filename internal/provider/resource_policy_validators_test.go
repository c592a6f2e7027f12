package provider

import (
	"fmt"
	"testing"
)

func TestPolicyValidators_InvalidArguments_FailWithoutRequest(t *testing.T) {
	var manyEndpoints []string
	for i := range 21 {
		manyEndpoints = append(manyEndpoints, fmt.Sprint("GET /now/table/u_", i))
	}
	manyUsers := blockArgs{}
	for i := range 1000 {
		manyUsers[fmt.Sprint("svc_", i)] = 1
	}
	for name, test := range map[string]struct {
		arguments      blockArgs
		expectedPhrase string
	}{
		"fractional limit":        {blockArgs{"all_users": 202.5}, "202.5 is not an integer; round it up with ceil"},
		"fractional role limit":   {blockArgs{"roles": blockArgs{"itil": 0.5}}, "0.5 is not"},
		"negative user limit":     {blockArgs{"users": blockArgs{"itil": -1}}, `Invalid users["itil"]`},
		"one name twice":          {blockArgs{"users": blockArgs{"itil": 1, "ITIL": 2}}, `"ITIL" and "itil"`},
		"blank key":               {blockArgs{"users": blockArgs{" ": 1}}, "A key cannot be empty"},
		"endpoint without method": {blockArgs{"endpoints": []string{"/now/table/problem"}}, `"GET /now/table/problem"`},
		"null endpoint":           {blockArgs{"endpoints": []*string{nil}}, "cannot be null"},
		"no endpoints":            {blockArgs{"endpoints": []string{}}, "at least one endpoint"},
		"too many rules":          {blockArgs{"endpoints": manyEndpoints, "users": manyUsers}, "make 21000 rules"},
		"override on another endpoint": {
			blockArgs{"overrides": []blockArgs{{"endpoints": []string{problemEndpoint}, "all_users": 5}}},
			"does not have the endpoint " + problemEndpoint,
		},
		"user is also unmanaged": {
			blockArgs{"users": blockArgs{"svc_reporting": 1}, "unmanaged_users": []string{"SVC_reporting"}},
			"Invalid unmanaged_users\nThe user \"svc_reporting\" has a limit in the policy",
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			env.addResource(policyType, newPolicyConfig(test.arguments))
			env.assertMaxRequests(0, func() { env.plan().assertError(test.expectedPhrase) })
		})
	}
}

func TestPolicyValidators_NullEntry_IsNotDuplicateKey(t *testing.T) {
	env := newProtocolEnv(t)
	env.createPolicy(blockArgs{"users": blockArgs{"itil": 1, "ITIL": nil}})
	env.assertLimits(incidentEndpoint, "User=1")
}
