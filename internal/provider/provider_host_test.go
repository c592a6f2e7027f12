package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestHostGuard_CheckHost(t *testing.T) {
	configured := hostGuard{host: "prod", formerHosts: []string{"old"}}
	for name, test := range map[string]struct {
		guard         hostGuard
		instance      types.String
		expectedError bool
	}{
		"same host":      {configured, types.StringValue("prod"), false},
		"former host":    {configured, types.StringValue("old"), false},
		"not recorded":   {configured, types.StringNull(), false},
		"unknown config": {hostGuard{}, types.StringValue("dev"), false},
		"other host":     {configured, types.StringValue("dev"), true},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "checkHost() != nil", test.guard.checkHost(test.instance) != nil, test.expectedError)
		})
	}
}

func TestHostMismatchError_Detail_NamesHostsAndFix(t *testing.T) {
	for subject, expectedHint := range map[hostSubject]string{
		resourceSubject: "Check instance_url and the workspace", historySubject: "a separate history",
	} {
		t.Run(string(subject), func(t *testing.T) {
			detail := formatErrorDetail(hostGuard{host: "prod"}.checkRecordedHost(subject, "dev"))
			assertContainsAll(t, detail,
				"recorded for dev, but the provider is set to prod", expectedHint, `add "dev" to former_hosts`)
		})
	}
}
