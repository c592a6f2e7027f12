package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// ResolvedAudience is a configured user or role, and the result of resolving it.
type ResolvedAudience struct {
	// Configured includes the sys_id from the previous resolution, if any.
	Configured ratelimit.Audience
	ratelimit.Identity
}

// audienceProblem is a category of warning about a user or role.
type audienceProblem struct {
	matches func(ResolvedAudience) bool
	// formatSummary describes one audience. pluralPredicate completes "3 users or roles that".
	formatSummary   func(ResolvedAudience) string
	pluralPredicate string
	hint            string
}

func newSummaryFormatter(format string) func(ResolvedAudience) string {
	return func(audience ResolvedAudience) string { return fmt.Sprintf(format, audience.Configured) }
}

func formatRenamedSummary(audience ResolvedAudience) string {
	return fmt.Sprintf("The %s was renamed to %q", audience.Configured, audience.RenamedTo)
}

func isNameReassigned(audience ResolvedAudience) bool {
	return audience.RenamedTo != "" && audience.Configured.ID != "" && audience.ID != audience.Configured.ID
}

var (
	audienceDeleted = audienceProblem{
		matches:       func(audience ResolvedAudience) bool { return audience.IsDeleted },
		formatSummary: newSummaryFormatter("The %s can no longer be found"), pluralPredicate: "can no longer be found",
		hint: "The user or role was deleted, or is in a domain that this account cannot read. Its rules are kept, " +
			"and refer to it by sys_id. If it was deleted, remove it from the configuration.",
	}
	audienceRenamed = audienceProblem{
		matches: func(audience ResolvedAudience) bool {
			return audience.RenamedTo != "" && !isNameReassigned(audience)
		},
		formatSummary:   formatRenamedSummary,
		pluralPredicate: "were renamed",
		hint:            "The rules are kept, and still apply. Update the name in the configuration.",
	}
	audienceNameReassigned = audienceProblem{
		matches:       isNameReassigned,
		formatSummary: formatRenamedSummary, pluralPredicate: "were renamed, and whose old names were reassigned",
		hint: "The old name now refers to a different user or role, and this plan moves the rules to it. To prevent " +
			"that, update the name in the configuration.",
	}
	audienceInactive = audienceProblem{
		matches:       func(audience ResolvedAudience) bool { return audience.Err == nil && audience.Inactive },
		formatSummary: newSummaryFormatter("The %s is inactive"), pluralPredicate: "are inactive",
		hint: "An inactive user cannot authenticate, so their rules match no requests. The rules are kept.",
	}
	audienceNotFound = audienceProblem{
		matches:       func(audience ResolvedAudience) bool { return ratelimit.IsNotFound(audience.Err) },
		formatSummary: newSummaryFormatter("The %s does not exist"), pluralPredicate: "do not exist",
		hint: "Unless this same apply creates the user or role first, writing its rules will fail.",
	}
	audienceUnresolvable = audienceProblem{
		matches: func(audience ResolvedAudience) bool {
			lookupErr, isLookupError := errors.AsType[*ratelimit.LookupError](audience.Err)
			return errs.Is[*ratelimit.AmbiguousError](audience.Err) || (isLookupError && lookupErr.IsUnsearchable)
		},
		formatSummary: newSummaryFormatter(
			"Rules for the %s cannot be written",
		),
		pluralPredicate: "cannot be resolved",
	}

	// existingRuleProblems are checked on refresh, and newRuleProblems before a rule is created.
	existingRuleProblems = []*audienceProblem{
		&audienceDeleted,
		&audienceRenamed,
		&audienceNameReassigned,
		&audienceInactive,
	}
	newRuleProblems = []*audienceProblem{&audienceNotFound, &audienceUnresolvable, &audienceInactive}
)

// CheckPolicyIdentities returns one warning for each category of deleted, renamed or inactive audiences.
func (r *Reviewer) CheckPolicyIdentities(change reconcile.PolicyChange, audiences []ResolvedAudience) []Finding {
	return r.findAudienceProblems(change, audiences, existingRuleProblems)
}

// CheckPolicyAudiences returns warnings for the newly configured audiences that cannot be resolved or are inactive.
func (r *Reviewer) CheckPolicyAudiences(change reconcile.PolicyChange, audiences []ResolvedAudience) []Finding {
	isUnchanged := func(audience ResolvedAudience) bool {
		return audience.Err == nil && audience.Configured.Name != "" && audience.Configured.ID == audience.ID
	}
	return r.findAudienceProblems(change, slices.DeleteFunc(slices.Clone(audiences), isUnchanged), newRuleProblems)
}

func (r *Reviewer) findAudienceProblems(
	change reconcile.PolicyChange,
	audiences []ResolvedAudience,
	problems []*audienceProblem,
) []Finding {
	result := &report{Reviewer: r}
	for _, problem := range problems {
		affected := slices.DeleteFunc(
			slices.Clone(audiences),
			func(audience ResolvedAudience) bool { return !problem.matches(audience) },
		)
		switch {
		case len(affected) == 1:
			result.addOnce(Finding{Summary: problem.formatSummary(affected[0]), Detail: problem.hint})
		case len(affected) > 1:
			result.addOnce(Finding{
				Summary: fmt.Sprintf(
					"%s has %d users or roles that %s",
					formatPolicySubject(change),
					len(affected),
					problem.pluralPredicate,
				),
				Detail: JoinParagraphs(textfmt.FormatList(affected, maxExamples, problem.formatSummary), problem.hint),
			})
		}
	}
	return result.findings
}

// CheckRuleIdentity returns a warning if a rule resource's audience is deleted, renamed or inactive.
func (r *Reviewer) CheckRuleIdentity(audience ResolvedAudience) []Finding {
	result := &report{Reviewer: r}
	result.reportAudienceProblems("", audience, existingRuleProblems)
	return result.findings
}

// reportAudienceProblems adds a warning for each of problems that audience has, and reports whether it has any. After
// maxExamples warnings in one category it adds a single aggregate warning, because Terraform is slow to render
// thousands of diagnostics.
func (r *report) reportAudienceProblems(
	prefix string,
	audience ResolvedAudience,
	problems []*audienceProblem,
) (hasProblem bool) {
	for _, problem := range problems {
		if !problem.matches(audience) {
			continue
		}
		hasProblem = true
		finding := Finding{
			Summary: problem.formatSummary(audience),
			Detail:  strings.TrimSpace(prefix + " " + problem.hint),
		}
		if problem == &audienceUnresolvable {
			finding.Cause = audience.Err
		}
		if _, isReported := r.reportedSummaries.Load(
			finding.Summary,
		); !isReported &&
			r.incrementProblemCount(problem) > maxExamples {
			finding = Finding{
				Summary: "There are more users or roles that " + problem.pluralPredicate,
				Detail:  problem.hint,
			}
		}
		r.addOnce(finding)
	}
	return hasProblem
}

func (r *Reviewer) incrementProblemCount(problem *audienceProblem) int {
	r.problemCountsMu.Lock()
	defer r.problemCountsMu.Unlock()
	r.problemCounts[problem]++
	return r.problemCounts[problem]
}
