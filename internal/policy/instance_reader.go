package policy

import (
	"cmp"
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// InstanceReader implements [review.InstanceReader] with the packages that read the instance.
type InstanceReader struct {
	*store.Store
	*directory.Directory
	*traffic.Reader
	// History returns nil if the provider has no history.
	History func(endpoints ...string) (*usage.History, error)
}

var _ review.InstanceReader = InstanceReader{}

// WithFailFast returns a context whose requests fail on a 429.
func (InstanceReader) WithFailFast(ctx context.Context) context.Context {
	return throttle.WithFailFast(ctx)
}

// LoadHistory returns the provider's history with the peak demand on endpoints, or nil.
func (r InstanceReader) LoadHistory(endpoints ...string) (*usage.History, error) {
	return r.History(endpoints...)
}

// IsLoginRejected reports whether err means that the credentials are invalid.
func (InstanceReader) IsLoginRejected(err error) bool { return servicenow.IsLoginRejected(err) }

// CheckCreatePreconditions returns an error only if creating rule is certain to fail.
func (r InstanceReader) CheckCreatePreconditions(ctx context.Context, rule ratelimit.Rule) error {
	if err := r.Store.CheckCreatePreconditions(ctx, rule); store.IsPermanentPreconditionError(err) {
		return err
	}
	return nil
}

// ResolveUser returns user with both name and sys_id, or unchanged if the lookup fails. It makes no request for a
// user who has a rule in rules.
func ResolveUser(ctx context.Context, rules *store.Store, user ratelimit.Principal) ratelimit.Principal {
	reference := ratelimit.Reference{Text: user.Label(), Previous: user}
	identity := rules.ResolveReferences(throttle.WithFailFast(ctx), ratelimit.SingleUser, reference)[0]
	if identity.Err != nil {
		return user
	}
	return ratelimit.Principal{ID: identity.ID, Name: cmp.Or(identity.RenamedTo, identity.Name)}
}
