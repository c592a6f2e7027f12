// Package provider implements the Terraform interface: schemas, plans, state and diagnostics.
package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

var (
	_ provider.ProviderWithFunctions     = (*serviceNowProvider)(nil)
	_ provider.ProviderWithActions       = (*serviceNowProvider)(nil)
	_ provider.ProviderWithListResources = (*serviceNowProvider)(nil)
)

const providerType = "servicenow"

type serviceNowProvider struct {
	version string
	now     func() time.Time
}

// New returns the provider. version appears in the User-Agent header, and now is the clock.
func New(version string, now func() time.Time) provider.Provider {
	return &serviceNowProvider{version: version, now: now}
}

func (p *serviceNowProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = providerType, p.version
}

func (p *serviceNowProvider) Configure(
	ctx context.Context,
	req provider.ConfigureRequest,
	resp *provider.ConfigureResponse,
) {
	conn := newConnection()
	resp.ResourceData, resp.DataSourceData, resp.ActionData, resp.ListResourceData = conn, conn, conn, conn
	// An unknown value must not fall back to its environment variable, which could refer to another instance.
	if !isKnownExceptHistory(req.Config.Raw) {
		if req.ClientCapabilities.DeferralAllowed {
			resp.Deferred = &provider.Deferred{Reason: provider.DeferredReasonProviderConfigUnknown}
		}
		return
	}

	var model providerModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	if resp.Diagnostics.HasError() {
		return
	}
	settings := model.resolveSettings(&resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	settings.client.UserAgent = fmt.Sprintf(
		"terraform-provider-servicenow/%s Terraform/%s",
		p.version,
		req.TerraformVersion,
	)
	settings.client.Now, settings.client.Observe = p.now, logEvent
	client, err := servicenow.New(settings.client)
	if err != nil {
		detail := formatError(err)
		if settings.hasCredentialsInBlock {
			detail += "\n\nThe provider block sets credentials, so none are read from the environment."
		}
		resp.Diagnostics.AddError("Invalid ServiceNow credentials", detail)
		return
	}
	conn.configure(client, settings, model.History.IsUnknown())
}

func (*serviceNowProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &historyResource{} },
		func() resource.Resource { return &policyResource{} },
		func() resource.Resource { return &ruleResource{} },
		func() resource.Resource { return &userPolicyResource{} },
	}
}

func (*serviceNowProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		newAccessDataSource,
		newAPITrafficDataSource,
		newRuleDataSource,
		newRulesDataSource,
		newCountsDataSource,
		newViolationsDataSource,
		newUsageDataSource,
		newCallersDataSource,
		newEffectiveLimitDataSource,
	}
}

func (*serviceNowProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return effectiveRuleFunction{} },
		func() function.Function { return tableEndpointsFunction{} },
		func() function.Function { return sizeLimitFunction{} },
	}
}

func (*serviceNowProvider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return &resetAction{} }}
}

func (*serviceNowProvider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{
		func() list.ListResource { return &policyList{} },
		func() list.ListResource { return &ruleListResource{} },
		func() list.ListResource { return &userPolicyList{} },
	}
}
