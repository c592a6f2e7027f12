package reconcile

import (
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ShadowedLimit is a changed limit that has no effect on Endpoint, because an override sets another there.
type ShadowedLimit struct {
	Endpoint ratelimit.Endpoint
	Changed  Limit
	// Effective is the override's limit, in requests per hour.
	Effective int64
}

// FindShadowedLimits returns the limits that c adds or edits, on each applied endpoint where an override keeps the
// audience's limit as it was.
func (c PolicyChange) FindShadowedLimits() []ShadowedLimit {
	var shadowed []ShadowedLimit
	for _, endpoint := range c.Planned.Endpoints {
		if c.IsImport || len(c.Planned.Overrides.byEndpoint[endpoint.Canonical]) == 0 ||
			!c.Applied.HasEndpoint(endpoint) {
			continue
		}
		wasDeclared := map[Limit]bool{}
		for _, limit := range c.Applied.listDeclaredLimits(endpoint) {
			wasDeclared[Limit{Audience: limit.Audience.Key(), Requests: limit.Requests}] = true
		}
		applied, planned := indexLimits(c.Applied.LimitsOn(endpoint)), indexLimits(c.Planned.LimitsOn(endpoint))
		for _, limit := range c.Planned.listDeclaredLimits(endpoint) {
			audience := limit.Audience.Key()
			effective, wasSet := applied[audience]
			isOverridden := wasSet && planned[audience] == effective && limit.Requests != effective
			if isOverridden && !wasDeclared[Limit{Audience: audience, Requests: limit.Requests}] {
				shadowed = append(shadowed, ShadowedLimit{Endpoint: endpoint, Changed: limit, Effective: effective})
			}
		}
	}
	return shadowed
}

// listDeclaredLimits returns the limits of p and of each of its overrides on endpoint, unmerged.
func (p Policy) listDeclaredLimits(endpoint ratelimit.Endpoint) []Limit {
	limits := slices.Clone(p.Limits)
	for _, override := range p.Overrides.byEndpoint[endpoint.Canonical] {
		limits = append(limits, override.Limits...)
	}
	return limits
}

func indexLimits(limits []Limit) map[ratelimit.Audience]int64 {
	byAudience := make(map[ratelimit.Audience]int64, len(limits))
	for _, limit := range limits {
		byAudience[limit.Audience.Key()] = limit.Requests
	}
	return byAudience
}
