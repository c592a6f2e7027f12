package store

import (
	"context"
	"net/http"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Delete deletes the rule with sys_id id, and returns a nil error only if the instance confirms that it does not exist.
// wasMissing is true if the DELETE returned 404, as it does after a clone.
func (s *Store) Delete(ctx context.Context, id string, options ...servicenow.WriteOption) (wasMissing bool, err error) {
	err = s.client.Delete(ctx, RulesTable, id, options...)
	wasMissing = servicenow.HasStatus(err, http.StatusNotFound)
	if wasMissing || servicenow.MayHaveCommitted(err) {
		_, readErr := s.refreshRule(ctx, id)
		if ratelimit.IsNotFound(readErr) {
			err = nil
		} else if wasMissing && readErr != nil {
			err = readErr
		}
	}
	if err == nil {
		s.cache.remove(id)
	}
	return wasMissing, err
}
