package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

// toMissingRule returns the search criteria for finding the rule in state under another sys_id.
func (p rulePrivateState) toMissingRule(state ruleResourceModel) store.MissingRule {
	rule := state.toRule()
	rule.Audience.Name = cmp.Or(rule.Audience.Name, p.AudienceName)
	return store.MissingRule{Rule: rule, Unconfirmed: p.Unconfirmed, ExcludedIDs: p.KnownDuplicateIDs}
}

// findRuleOrSuccessor returns the rule with rule.ID or, if that is not found, its only successor: the rule with the
// same name, endpoint and audience, as after a clone. The bool is false if neither exists.
func (r *ruleResource) findRuleOrSuccessor(
	ctx context.Context,
	rule store.MissingRule,
	diags *diag.Diagnostics,
) (store.Stored, bool, error) {
	stored, err := r.store.GetRuleByID(ctx, rule.ID)
	notFound, isNotFound := errors.AsType[*ratelimit.NotFoundError](err)
	if !isNotFound {
		if err == nil {
			err = r.conflicts.RecordBinding(stored.Rule, false)
		}
		return stored, true, err
	}

	successors, err := r.store.FindSuccessors(ctx, rule)
	switch {
	case errs.Is[*store.UnverifiedCreatorError](err) && lookup.IsUnreadable(err):
		diags.AddWarning("Unable to verify a possible successor rule",
			joinParagraphs(formatError(err), "That rule remains unmanaged. If nothing else manages it, import it."))
	case err != nil:
		return store.Stored{}, false, err
	case len(successors) == 1:
		stored = successors[0]
		if stored.Err != nil {
			return store.Stored{}, false, stored.Err
		}
		diags.AddWarning("Rule has a new sys_id", fmt.Sprintf("Rule %s was not found, and one rule has the same "+
			"name, endpoint and audience, as happens after a clone. The resource now manages that rule, %s.",
			rule.Rule, stored.ID))
		return stored, true, r.conflicts.RecordBinding(stored.Rule, true)
	case len(successors) > 1:
		diags.AddWarning(
			"Multiple rules match a missing rule",
			fmt.Sprintf("Rule %s was not found, and these rules have "+
				"the same name, endpoint and audience: %s. They remain unmanaged and still apply. Import the correct "+
				"one.",
				rule.Rule, strings.Join(store.CollectIDs(successors), ", ")),
		)
	case notFound.MayBeHidden:
		diags.AddWarning("A missing rule may be hidden by an ACL", fmt.Sprintf("Rule %s is treated as deleted. The "+
			"instance sent no X-Total-Count, so a deleted rule cannot be distinguished from one that an ACL hides.",
			rule.Rule))
	default:
		return store.Stored{}, false, r.store.CheckNoHiddenSuccessor(ctx, rule.Rule)
	}
	return store.Stored{}, false, nil
}

// isAudienceUnchanged reports whether the user or role reference in state still identifies the audience of stored. That
// is so after a deletion or rename, unless the name now resolves to another sys_id.
func (r *ruleResource) isAudienceUnchanged(
	ctx context.Context,
	state ruleModel,
	stored store.Stored,
	diags *diag.Diagnostics,
) (bool, error) {
	applied := state.toRule().Audience
	reference, _ := state.getAudienceFields()
	wasCleared := stored.Audience.ID == ""
	wasEdited := applied.Kind != stored.Audience.Kind || (applied.ID != stored.Audience.ID && !wasCleared)
	if reference == nil || reference.ValueString() == clearedReference || wasEdited {
		return false, nil
	}

	query := ratelimit.Reference{Text: reference.ValueString(), Previous: stored.Audience.Principal}
	identity := r.store.ResolveReferences(ctx, applied.Kind, query)[0]
	if wasCleared && ratelimit.IsNotFound(identity.Err) {
		identity = ratelimit.Identity{IsDeleted: true}
	}
	if errs.Is[*ratelimit.AmbiguousError](identity.Err) || errs.Is[*ratelimit.LookupError](identity.Err) {
		return false, nil // the apply reports the error
	}
	addFindings(
		diags,
		r.reviewer.CheckRuleIdentity(review.ResolvedAudience{Configured: applied, Identity: identity})...)
	return identity.ID == stored.Audience.ID, identity.Err
}

// checkNoSuccessor returns an error if rule, which a delete did not find, has a visible or hidden successor.
func (r *ruleResource) checkNoSuccessor(ctx context.Context, rule store.MissingRule) error {
	successors, err := r.store.FindSuccessors(ctx, rule)
	if err != nil {
		return err
	}
	if len(successors) > 0 {
		return &staleRuleError{rule: rule.Rule, successorIDs: store.CollectIDs(successors)}
	}
	return r.store.CheckNoHiddenSuccessor(ctx, rule.Rule)
}
