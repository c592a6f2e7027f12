package ratelimit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

// NotFoundError reports a user, role or rule that does not exist on the instance.
type NotFoundError struct {
	Kind, Reference string
	MayBeHidden     bool
}

func (e *NotFoundError) Error() string {
	if e.MayBeHidden {
		return fmt.Sprintf("the instance has no %s %q that this account can see", e.Kind, e.Reference)
	}
	return fmt.Sprintf("the instance has no %s %q", e.Kind, e.Reference)
}

// IsNotFound reports whether err is or wraps a [*NotFoundError].
func IsNotFound(err error) bool { return errs.Is[*NotFoundError](err) }

// AmbiguousError reports a name that matches more than one user, role or rule.
type AmbiguousError struct {
	Kind, Name string
	IDs        []string
}

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf(
		"%d %ss are named %q; use one of their sys_ids: %s",
		len(e.IDs),
		e.Kind,
		e.Name,
		strings.Join(e.IDs, ", "),
	)
}

// LookupError reports a failed lookup of a user or role by name. A sys_id requires no lookup.
type LookupError struct {
	Kind, Name string
	// IsUnsearchable is true if Name cannot be used in an encoded query.
	IsUnsearchable bool
	Err            error
}

func (e *LookupError) Error() string {
	return fmt.Sprintf("looking up %s %q: %v", e.Kind, e.Name, e.Err)
}

func (e *LookupError) Unwrap() error { return e.Err }

// ErrRouteNotListed means that the API catalogue was read successfully and does not contain the route.
var ErrRouteNotListed = errors.New("the route is not in the API catalogue")

// UnknownAPIError reports an endpoint whose API title could not be determined.
type UnknownAPIError struct {
	Endpoint     Endpoint
	ClosestRoute string
	Err          error // [ErrRouteNotListed], or the error from reading the catalogue
}

func (e *UnknownAPIError) Error() string {
	if !errors.Is(e.Err, ErrRouteNotListed) {
		return fmt.Sprintf(
			"the API catalogue, which names the API of %s, could not be read: %v",
			e.Endpoint.Canonical,
			e.Err,
		)
	}
	text := "the instance's API catalogue has no route " + e.Endpoint.Canonical
	if e.ClosestRoute != "" {
		text += "; the nearest is " + e.ClosestRoute
	}
	return text
}

func (e *UnknownAPIError) Unwrap() error { return e.Err }

// NameConflictError reports that a rule cannot be created because ExistingRules have its name.
type NameConflictError struct{ ExistingRules []Rule }

func (e *NameConflictError) Error() string {
	var rules []string
	for _, other := range e.ExistingRules {
		rules = append(rules, fmt.Sprintf("%s on %s", other, other.Endpoint.Canonical))
	}
	return "the name is already used by rule " + strings.Join(rules, " and by rule ")
}

// DuplicateNameError reports two new rules with the same name.
type DuplicateNameError struct{ Name string }

func (e *DuplicateNameError) Error() string {
	return fmt.Sprintf("two new rules are both named %q", e.Name)
}

// TrailingSlashError reports that the instance knows Endpoint only as Other, which differs by a trailing slash.
type TrailingSlashError struct {
	Endpoint, Other Endpoint
	// IsOtherListed is true if the catalogue lists Other, and false if only rules refer to it.
	IsOtherListed bool
}

func (e *TrailingSlashError) Error() string {
	const prefix = "a trailing slash is part of a route, and "
	if e.IsOtherListed {
		return fmt.Sprintf(prefix+"the API catalogue lists %q but not %q", e.Other.Canonical, e.Endpoint.Canonical)
	}
	return fmt.Sprintf(prefix+"the instance has rules on %q but none on %q, which the API catalogue does not confirm",
		e.Other.Canonical, e.Endpoint.Canonical)
}
