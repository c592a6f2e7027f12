package provider

import "github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"

// appliedRule holds the fields that determine effective limits, as the last apply wrote them. A refresh overwrites them
// in state. Its JSON keys are persisted and must not change.
type appliedRule struct {
	Endpoint   string                 `json:"endpoint"`
	ApplyTo    ratelimit.AudienceKind `json:"apply_to"`
	AudienceID string                 `json:"audience_id,omitempty"`
	Limit      int64                  `json:"limit"`
	Active     bool                   `json:"active"`
}

func newAppliedRule(rule ratelimit.Rule) *appliedRule {
	return &appliedRule{
		Endpoint: rule.Endpoint.Canonical, ApplyTo: rule.Audience.Kind, AudienceID: rule.Audience.ID,
		Limit: rule.Limit, Active: rule.Active,
	}
}

// toRule returns nil if a is nil.
func (a *appliedRule) toRule() *ratelimit.Rule {
	if a == nil {
		return nil
	}
	return &ratelimit.Rule{
		Endpoint: ratelimit.ParseStoredEndpoint(a.Endpoint), Limit: a.Limit, Active: a.Active,
		Audience: ratelimit.Audience{Kind: a.ApplyTo, ID: a.AudienceID},
	}
}
