package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

var errUnknownConfig = errors.New("the provider block depends on values that are not known until apply")

// connection holds the clients and settings that all resources, data sources, lists and actions share, and runs their
// operations on the instance.
type connection struct {
	// These fields are nil unless isConfigured returns true.
	source    *lookup.Source
	store     *store.Store
	directory *directory.Directory
	traffic   *traffic.Reader
	reviewer  *review.Reviewer
	policies  *policy.Manager
	history   historyLoader

	hostGuard
	planReview bool
	reviewFile string
	conflicts  *review.ConflictDetector

	// readWarnings is the set of summaries that addReadWarnings has reported.
	readWarnings sync.Map
}

// newConnection returns an unconfigured connection, which can only detect conflicts between planned resources.
func newConnection() *connection {
	c := &connection{}
	c.conflicts = review.NewConflictDetector(func(ctx context.Context, user ratelimit.Principal) ratelimit.Principal {
		if !c.isConfigured() {
			return user
		}
		return policy.ResolveUser(ctx, c.store, user)
	})
	return c
}

// configure creates the clients that send requests through client, and applies config.
func (c *connection) configure(client *servicenow.Client, config settings, isHistoryUnknown bool) {
	c.hostGuard = hostGuard{host: config.host(), formerHosts: config.formerHosts}
	c.planReview, c.reviewFile = config.planReview, config.reviewFile
	c.history = newHistoryLoader(config.history, isHistoryUnknown, c.hostGuard)
	c.source = lookup.NewSource(client)
	c.directory = directory.New(c.source)
	c.store = store.New(c.source, c.directory, config.client.Credentials.Username)
	c.traffic = traffic.New(c.source, c.store, c.directory, logViolationFallback).WithHistory(c.history.getMetadata)
	c.reviewer = review.New(policy.InstanceReader{
		Store: c.store, Directory: c.directory, Reader: c.traffic, History: c.history.decodePeaks,
	})
	c.policies = &policy.Manager{
		Source: c.source, Store: c.store, Directory: c.directory, Traffic: c.traffic,
		Reviewer: c.reviewer, Conflicts: c.conflicts, PlanReview: c.planReview, ReportProgress: logProgress,
	}
}

// isConfigured reports whether c can send requests. It returns false while the provider block has unknown values.
func (c *connection) isConfigured() bool { return c.source != nil }

// connectionHolder is embedded in each resource, data source, list and action to receive the provider's connection.
type connectionHolder struct{ *connection }

func (c *connectionHolder) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	c.setConnection(req.ProviderData)
}

// setConnection stores the connection in providerData, which is nil during validation, before the provider is
// configured.
func (c *connectionHolder) setConnection(providerData any) {
	c.connection, _ = providerData.(*connection)
}

// runOperation calls operation and reports whether it succeeded. It adds an error with errorSummary to diags on
// failure, and a warning if requests waited 1 second or longer. It returns false without calling operation if diags
// already has an error or c is not configured.
func (c *connection) runOperation(
	ctx context.Context,
	diags *diag.Diagnostics,
	errorSummary string,
	operation func(context.Context) error,
) (ok bool) {
	if diags.HasError() {
		return false
	}
	ctx, waits := throttle.TrackWaits(ctx)
	err := errUnknownConfig
	if c.isConfigured() {
		err = operation(ctx)
		c.addReadWarnings(diags)
	}
	// Round, because the measured wait for a Retry-After of 1 second is slightly shorter than 1 second.
	if waited := waits.Total.Round(100 * time.Millisecond); waited >= time.Second {
		diags.AddWarning(
			"Waited for the instance",
			fmt.Sprintf("This operation waited %s. %s", waited.Round(time.Second), formatError(waits.Cause)),
		)
	}
	addError(diags, errorSummary, err)
	return err == nil
}
