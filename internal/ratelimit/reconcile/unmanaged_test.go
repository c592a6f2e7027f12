package reconcile

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

func TestUnmanagedUsers_Matches_NameSysIDOrPrefix(t *testing.T) {
	id := strings.Repeat("a", 32)
	user := ratelimit.Principal{ID: id, Name: "Svc_HR_feed"}
	for text, expected := range map[string]bool{
		" SVC_hr_FEED ": true, "svc_hr_*": true, "*": true, strings.ToUpper(id): true,
		"svc_hr": false, "hr_*": false, "aaaa*": false,
	} {
		t.Run(text, func(t *testing.T) {
			entry, err := ParseUnmanagedEntry(text)
			if err != nil {
				t.Fatalf("ParseUnmanagedEntry() error = %v, expected nil", err)
			}
			if actual := NewUnmanagedUsers([]string{entry}, nil).Matches(user); actual != expected {
				t.Errorf("Matches() = %t, expected %t", actual, expected)
			}
		})
	}
}

func TestParseUnmanagedEntry_InvalidEntry_ReturnsError(t *testing.T) {
	for _, text := range []string{"", " ", "*_feed", "svc**"} {
		t.Run(text, func(t *testing.T) {
			if entry, err := ParseUnmanagedEntry(text); err == nil {
				t.Errorf("ParseUnmanagedEntry(%q) = %q, expected an error", text, entry)
			}
		})
	}
}
