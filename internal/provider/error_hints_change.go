package provider

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

const (
	replanHint = "Plan again, without -refresh=false, and review the new plan."

	movedBlockHint = "If only the resource's address changed, add a moved block:\n\n" +
		"  moved {\n    from = <old address>\n    to   = <new address>\n  }"
	transferEndpointsHint = "To transfer endpoints, remove the old resource from state without destroying it, and " +
		"assign its endpoints to policies at other addresses. They adopt the rules without a write:\n\n" +
		"  removed {\n    from = <old address>\n    lifecycle {\n      destroy = false\n    }\n  }\n\n" +
		"For one instance of for_each or count, first move it to an unused address with a moved block, and use " +
		"that address in the removed block. Before Terraform 1.7, run terraform state rm on the old resource. Do " +
		"not use -target, which only hides the conflict."
)

// formatImportBlock returns an HCL import block for resourceType and id.
func formatImportBlock(resourceType, id string) string {
	return fmt.Sprintf("  import {\n    to = %s.<name>\n    id = %s\n  }", resourceType, review.QuoteHCL(id))
}

// getChangeHint returns the suggested fix if err rejects the requested change, or "" for any other error.
func getChangeHint(err error) string {
	const replacementHint = "If this is a replacement of that same rule, remove create_before_destroy: the old " +
		"rule must be deleted first."
	if conflict, ok := errors.AsType[*ratelimit.NameConflictError](err); ok {
		return joinParagraphs(
			"Nothing was created. Choose another name or, if nothing else manages that rule, import it "+
				"at this resource's address:",
			formatImportBlock(ruleType, conflict.ExistingRules[0].ID),
			replacementHint,
		)
	}
	if conflict, ok := errors.AsType[*store.AllUsersConflictError](err); ok {
		return joinParagraphs("Remove that rule or, if nothing else manages it, import it and change it instead:",
			formatImportBlock(ruleType, conflict.Existing.ID), replacementHint)
	}
	if adoptionErr, ok := errors.AsType[*reconcile.AdoptionError](err); ok {
		return joinParagraphs(truncateValues(review.FormatRules(adoptionErr.Rules)), getAdoptionHint(adoptionErr))
	}
	if stalePlanErr, ok := errors.AsType[*reconcile.StalePlanError](err); ok {
		return joinParagraphs(truncateValues(review.FormatRules(stalePlanErr.Rules)), replanHint)
	}
	if ownershipErr, ok := errors.AsType[*review.OwnershipError](err); ok {
		return getOwnershipHint(ownershipErr)
	}
	if ownershipErr, ok := errors.AsType[*review.UserOwnershipError](err); ok {
		return getUserOwnershipHint(ownershipErr)
	}
	if markedErr, ok := errors.AsType[*reconcile.MarkedRuleError](err); ok {
		return joinParagraphs(truncateValues(review.FormatRules(markedErr.Rules)),
			"Remove the user from this policy, or change the limit in the user policy.")
	}
	if mismatch, ok := errors.AsType[*hostMismatchError](err); ok {
		return getHostMismatchHint(mismatch)
	}
	if rowLimitErr, ok := errors.AsType[*servicenow.TooManyRowsError](err); ok {
		return fmt.Sprintf("A list of more than %d counts would use gigabytes of memory. Filter it with rule_id, "+
			"user or since (which requires the query_range permission), or read servicenow_rate_limit_usage or "+
			"servicenow_rate_limit_callers, which aggregate any number of counts.", rowLimitErr.MaxRows)
	}

	switch {
	case errors.Is(err, errUnknownConfig):
		return "First apply the resources that produce those values, with -target, or move them to another root " +
			"module."
	case errs.Is[*staleRuleError](err):
		return replanHint
	case errs.Is[*review.WriteConflictError](err):
		return "Terraform can run the two in either order. To transfer a user, first apply the user policy with the " +
			"same limit, and then remove the user from the policy. If the policy's write only reverts drift, first " +
			"apply the user policy with -target."
	case errs.Is[*review.AdoptionConflictError](err):
		return "To hand the user back, keep the endpoint in the user policy, take that resource out of state with a " +
			"removed block that has destroy = false, and delete the marker from its rules' names on the instance. " +
			"Or first apply the user policy's change, and then add the user to the policy."
	case errs.Is[*review.MoveError](err):
		return "Terraform can run the two operations in either order, so one could be rejected and the rule lost. " +
			"Apply them one at a time. " + movedBlockHint
	case errs.Is[*ratelimit.TrailingSlashError](err):
		return getTrailingSlashHint(err)
	case errs.Is[*review.SharedRuleError](err):
		return "Each resource could overwrite the other's changes. Run terraform state rm on the resource whose " +
			"original rule was deleted."
	case errs.Is[*reconcile.ZeroLimitError](err):
		return "Use 1 or more, or remove the limit from the policy. A rule that is already 0 can be kept."
	case errs.Is[*ratelimit.DuplicateNameError](err):
		return "Use a unique name for each rule. With count or for_each, include the key in the name."
	case errs.Is[*store.UnconfirmedError](err):
		return "The rule is recorded in state as tainted. The next apply replaces it if it exists, " +
			"and creates it if not."
	case errs.Is[*store.FieldMismatchError](err):
		return "Shorten or correct the value, or grant the account write access to the column. State matches the " +
			"values that the instance stored."
	case errs.Is[*ratelimit.UnknownAPIError](err):
		return "Correct the endpoint, or set api to the API's title as the REST API Explorer shows it."
	case errs.Is[*ratelimit.LookupError](err):
		return "Use the sys_id instead of the name. A sys_id requires no lookup."
	case errs.Is[*servicenow.RangeQueryError](err):
		return "Grant the account that permission. Read access implies it, unless an ACL overrides that."
	}
	return ""
}

// getOwnershipHint returns the suggested fixes for two resources that manage the same endpoint.
func getOwnershipHint(ownershipErr *review.OwnershipError) string {
	if ownershipErr.WithRule {
		return joinParagraphs("To manage one user's rule on this endpoint with a rule resource, list that user in "+
			"the policy's unmanaged_users. Otherwise manage the endpoint with only the policy, or with only rule "+
			"resources.",
			transferEndpointsHint)
	}
	return joinParagraphs(
		"Assign each endpoint to one policy, and use overrides for endpoints that need different limits. "+
			movedBlockHint,
		transferEndpointsHint,
		"If one of the two is a deposed object from a failed replacement, run terraform state rm on the policy and "+
			"apply again.",
	)
}

// getAdoptionHint returns the suggested fixes for existing rules that a policy cannot adopt.
func getAdoptionHint(adoptionErr *reconcile.AdoptionError) string {
	if adoptionErr.IsUserPolicy {
		return getUserAdoptionHint(adoptionErr)
	}
	var hints []string
	if slices.ContainsFunc(adoptionErr.Rules, func(rule ratelimit.Rule) bool { return rule.Active }) {
		hints = append(hints, "Configure the policy with exactly the actual limits, with overrides where endpoints "+
			"differ, and change them in a later apply. To exclude a user's rule from the policy, list the user in "+
			"unmanaged_users.")
	}
	if slices.ContainsFunc(adoptionErr.Rules, func(rule ratelimit.Rule) bool { return !rule.Active }) {
		hints = append(
			hints,
			"An inactive rule has no effect, and a policy cannot represent one. Delete or activate it on the "+
				"instance, or list its user in unmanaged_users.",
		)
	}
	if adoptionErr.ImportID != "" {
		hints = append(
			hints,
			"Or import the endpoints. The plan then shows how each of these rules differs, and the apply changes or "+
				"deletes it:",
			formatImportBlock(policyType, adoptionErr.ImportID),
			"If this replaces a policy, run terraform untaint: every change can be made in place.",
		)
	}
	return joinParagraphs(hints...)
}

// getTrailingSlashHint returns the hint for err, which wraps a [*ratelimit.TrailingSlashError].
func getTrailingSlashHint(err error) string {
	slashErr, _ := errors.AsType[*ratelimit.TrailingSlashError](err)
	hint := fmt.Sprintf("Change the endpoint to %q.", slashErr.Other.Canonical)
	if !slashErr.IsOtherListed {
		hint += " If those rules are on the wrong route, delete them, or grant the account access to " +
			"GET /api/now/doc/services so that the route can be confirmed."
	}
	return hint
}
