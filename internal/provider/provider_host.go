package provider

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/types"
)

// hostSubject names the data that records the host on which it was written.
type hostSubject string

const (
	resourceSubject hostSubject = "this resource"
	historySubject  hostSubject = "the history"
)

// hostMismatchError reports that subject was recorded on an instance other than the configured one.
type hostMismatchError struct {
	subject                      hostSubject
	recordedHost, configuredHost string
}

func (e *hostMismatchError) Error() string {
	return fmt.Sprintf("%s is from another instance: it was recorded for %s, but the provider is set to %s",
		e.subject, e.recordedHost, e.configuredHost)
}

// getHostMismatchHint returns the suggested fix for mismatch.
func getHostMismatchHint(mismatch *hostMismatchError) string {
	hint := "Clones share sys_ids, so this state could modify the rules of another instance. " +
		"Check instance_url and the workspace."
	if mismatch.subject == historySubject {
		hint = "Use a separate history for each instance."
	}
	return fmt.Sprintf("%s If the same instance has a new address, add %q to former_hosts.",
		hint, mismatch.recordedHost)
}

// hostGuard detects data from another instance by its host name. A sys_id cannot identify an instance, because clones
// share sys_ids. The zero value has an unknown host.
type hostGuard struct {
	host        string
	formerHosts []string
}

// checkRecordedHost returns a *hostMismatchError unless recordedHost is the configured host or a former host.
func (g hostGuard) checkRecordedHost(subject hostSubject, recordedHost string) error {
	if recordedHost == g.host || slices.Contains(g.formerHosts, recordedHost) {
		return nil
	}
	return &hostMismatchError{subject: subject, recordedHost: recordedHost, configuredHost: g.host}
}

// checkHost is checkRecordedHost for the instance attribute of a resource. It returns nil if instance is empty or the
// configured host is unknown.
func (g hostGuard) checkHost(instance types.String) error {
	if instance.ValueString() == "" || g.getPlannedInstance().IsUnknown() {
		return nil
	}
	return g.checkRecordedHost(resourceSubject, instance.ValueString())
}

// getPlannedInstance returns the planned value of a resource's instance attribute: the configured host, or unknown.
func (g hostGuard) getPlannedInstance() types.String {
	if g.host == "" {
		return types.StringUnknown()
	}
	return types.StringValue(g.host)
}
