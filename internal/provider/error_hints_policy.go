package provider

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// maxFailuresShown is the number of failed endpoints that the error of a partial apply describes.
const maxFailuresShown = 3

// getPartialApplyHint describes the failed writes in err and the next step. It returns "" for any other error.
func getPartialApplyHint(err error) string {
	partial, ok := errors.AsType[*policy.PartialApplyError](err)
	if !ok {
		return ""
	}
	var paragraphs, hints []string
	for _, failure := range partial.Failures[:min(len(partial.Failures), maxFailuresShown)] {
		rule := failure.Write.Rule()
		paragraphs = append(paragraphs, fmt.Sprintf("%s failed at the rule for %s. %s",
			rule.Endpoint.Canonical, rule.Audience, formatError(failure.Err)))
		hints = append(hints, joinParagraphs(getRequestHint(failure.Err), getRetryHint(failure.Err)))
	}
	if len(partial.Failures) > maxFailuresShown {
		paragraphs = append(paragraphs, fmt.Sprintf("In total, %d endpoints failed.", len(partial.Failures)))
	}

	nextStep := "Apply again to write the remaining rules."
	if partial.IsCreate {
		nextStep = "The policy is not in state yet. Apply again: it adopts the rules that were written, and writes " +
			"the rest."
	}
	return joinParagraphs(append(paragraphs, cmp.Or(hints...), nextStep)...)
}

// getUserOwnershipHint returns the suggested fixes for two resources that manage the same user's rule.
func getUserOwnershipHint(ownershipErr *review.UserOwnershipError) string {
	switch {
	case !ownershipErr.IsTransfer:
		return "Keep the endpoint in only one of them."
	case ownershipErr.WithRule:
		return transferEndpointsHint
	}
	return joinParagraphs("A new for_each key is a new address. "+movedBlockHint, transferEndpointsHint)
}

// getUserAdoptionHint returns the suggested fixes for existing rules that a user policy cannot adopt.
func getUserAdoptionHint(adoptionErr *reconcile.AdoptionError) string {
	const hint = "Set limits to exactly the actual limits, and change them in a later apply. Delete any inactive or " +
		"duplicate rule on the instance."
	if adoptionErr.ImportID == "" {
		return hint
	}
	return joinParagraphs(hint, "Or import the user. The plan then shows how each rule differs:",
		formatImportBlock(userPolicyType, adoptionErr.ImportID))
}
