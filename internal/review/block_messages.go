package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// maxSuggestedOverrides is the number of overrides that one error prints.
const maxSuggestedOverrides = 20

func newBlockCheckError(subject string, candidates []blockCandidate, cause error) Finding {
	endpoints := textfmt.FormatList(
		candidates,
		maxExamples,
		func(c blockCandidate) string { return c.endpoint.Canonical },
	)
	return Finding{
		Summary: subject + " may end an emergency block",
		Cause:   cause,
		Detail: JoinParagraphs(
			"A limit was reduced outside the policy on these endpoints, and this change increases it again:",
			endpoints,
			"The plan must read the recent violations to determine whether that limit is rejecting requests. To "+
				`continue without them, set on_throttle = "warn" on the policy.`,
		),
		IsError: true,
	}
}

func newExplicitBlockWarning(subject string, impacts []userImpact) Finding {
	return Finding{
		Summary: subject + " sets a new limit that ends an emergency block",
		Detail:  formatBlockedUsers(impacts),
	}
}

func formatBlockedUsers(impacts []userImpact) string {
	return JoinParagraphs(
		"These users' limits were reduced outside Terraform, and rejected their requests in this hour or the last. "+
			"This change increases them:",
		textfmt.FormatList(newBlocks(impacts), maxExamples, func(block Block) string {
			newLimit := "no limit"
			if block.NewLimit != nil {
				newLimit = fmt.Sprint(*block.NewLimit)
			}
			return fmt.Sprintf("%s on %s, %s, from %d to %s", block.User, block.Endpoint,
				textfmt.Pluralize(block.Violations, "violation"), *block.OldLimit, newLimit)
		}),
	)
}

// newImplicitBlockFinding reports that the change ends the blocks in impacts without setting a new limit.
func (r *policyReport) newImplicitBlockFinding(ctx context.Context, impacts []userImpact) Finding {
	var limiting []ratelimit.Rule
	isListed := map[string]bool{}
	for _, impact := range impacts {
		if !isListed[impact.before.ID] {
			limiting, isListed[impact.before.ID] = append(limiting, *impact.before), true
		}
	}
	finding := Finding{
		Summary: r.subject + " would end an emergency block",
		Detail: JoinParagraphs(formatBlockedUsers(impacts), "These rules limit them now:",
			textfmt.FormatList(limiting, maxExamples, formatRule)),
		IsError: !r.gate.WarnOnly,
	}
	if r.gate.WarnOnly {
		finding.Summary = r.subject + " will end an emergency block"
	}
	if r.change.IsDestroy {
		return finding
	}
	ofUserPolicies, own := partitionImpacts(impacts, func(impact userImpact) bool {
		return !r.change.IsUserPolicy() && impact.after != nil && reconcile.HasMarker(*impact.after)
	})
	if len(ofUserPolicies) > 0 {
		finding.Detail = JoinParagraphs(finding.Detail, fmt.Sprintf("A servicenow_rate_limit_user_policy owns the "+
			"rule of %s. To keep the block, set the limit in that resource and apply it first, with -target if it is "+
			"in this configuration.", textfmt.FormatInlineList(newBlocks(ofUserPolicies), maxExamples,
			func(block Block) string { return block.User + " on " + block.Endpoint })))
	}
	if len(own) > 0 {
		finding.Detail = JoinParagraphs(finding.Detail, r.suggestBlockConfig(ctx, listBlockingLimits(own)))
	}
	return finding
}

// listBlockingLimits returns the limits that keep the blocks in impacts. Each is for the audience of the limiting
// rule, or for the user if a planned rule would take precedence over that.
func listBlockingLimits(impacts []userImpact) []ratelimit.Rule {
	var rules []ratelimit.Rule
	isListed := map[ratelimit.Rule]bool{}
	for _, impact := range impacts {
		rule := ratelimit.Rule{
			Endpoint: impact.change.endpoint,
			Audience: impact.before.Audience,
			Limit:    impact.before.Limit,
		}
		if impact.after != nil && ratelimit.ComparePrecedence(impact.after, impact.before) < 0 {
			rule.Audience = ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: impact.peak.User}
		}
		if !isListed[rule] {
			rules, isListed[rule] = append(rules, rule), true
		}
	}
	return rules
}

// suggestBlockConfig returns the configuration that applies rules, and the ways to end a block.
func (r *policyReport) suggestBlockConfig(ctx context.Context, rules []ratelimit.Rule) string {
	if r.change.IsUserPolicy() {
		entries := map[string]int64{}
		for _, rule := range rules[:min(len(rules), maxSuggestedOverrides)] {
			entries[rule.Endpoint.Canonical] = rule.Limit
		}
		return JoinParagraphs("To keep the block, set these entries in limits:", "  "+formatHCLMap(entries),
			r.formatEndBlockHint())
	}
	instruction := "To keep the block, add this at the end of the policy's overrides"
	if slices.ContainsFunc(
		rules,
		func(rule ratelimit.Rule) bool { return !r.change.Planned.HasEndpoint(rule.Endpoint) },
	) {
		instruction += ", and keep its endpoints in the policy"
	}
	var lines []string
	for _, rule := range rules[:min(len(rules), maxSuggestedOverrides)] {
		lines = append(
			lines,
			fmt.Sprintf(
				"    { endpoints = [%s], %s },",
				QuoteHCL(rule.Endpoint.Canonical),
				r.formatLimitArgument(ctx, rule),
			),
		)
	}
	if len(rules) > maxSuggestedOverrides {
		lines = append(
			lines,
			fmt.Sprintf("    # The next plan prints more of the other %d.", len(rules)-maxSuggestedOverrides),
		)
	}
	if len(r.change.Planned.Overrides.List()) == 0 {
		lines = slices.Concat([]string{"  overrides = ["}, lines, []string{"  ]"})
	}
	return JoinParagraphs(instruction+":", strings.Join(lines, "\n"), r.formatEndBlockHint())
}

func (r *policyReport) formatEndBlockHint() string {
	const hint = "To end it at the old limit, revert it on the instance, or apply that configuration and then remove " +
		"it."
	if r.change.IsImport {
		return "An import cannot end a block. " + hint
	}
	return "To end it at a new limit, use that number there. " + hint
}

// formatLimitArgument returns the argument of an override that sets the limit of rule.
func (r *policyReport) formatLimitArgument(ctx context.Context, rule ratelimit.Rule) string {
	argument := "users"
	switch rule.Audience.Kind {
	case ratelimit.AllUsers:
		return fmt.Sprint("all_users = ", rule.Limit)
	case ratelimit.UsersWithRole:
		argument = "roles"
	}
	// If the name cannot be verified, the sys_id is used.
	keys, _ := r.instance.ResolveConfigKeys(
		r.instance.WithFailFast(ctx), rule.Audience.Kind, []ratelimit.Principal{rule.Audience.Principal})
	return argument + " = " + formatHCLMap(
		map[string]int64{cmp.Or(keys[rule.Audience.ID], rule.Audience.ID): rule.Limit},
	)
}
