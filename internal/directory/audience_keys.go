package directory

import (
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// AudienceKeys maps [ratelimit.Audience.Key] to the name or sys_id that a configuration should use for it.
type AudienceKeys map[ratelimit.Audience]string

// ResolveAudienceKeys returns a key for the user or role of each of rules, as [Directory.ResolveConfigKeys] does.
func (d *Directory) ResolveAudienceKeys(ctx context.Context, rules []ratelimit.Rule) (AudienceKeys, error) {
	principals := map[ratelimit.AudienceKind][]ratelimit.Principal{}
	for _, rule := range rules {
		principals[rule.Audience.Kind] = append(principals[rule.Audience.Kind], rule.Audience.Principal)
	}
	keys := AudienceKeys{}
	for _, kind := range []ratelimit.AudienceKind{ratelimit.UsersWithRole, ratelimit.SingleUser} {
		keyByID, err := d.ResolveConfigKeys(ctx, kind, principals[kind])
		if err != nil {
			return nil, err
		}
		for id, key := range keyByID {
			keys[ratelimit.Audience{Kind: kind, ID: id}] = key
		}
	}
	return keys, nil
}
