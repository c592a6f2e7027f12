package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type providerModel struct {
	InstanceURL           types.String            `tfsdk:"instance_url"`
	FormerHosts           []types.String          `tfsdk:"former_hosts"`
	Headers               map[string]types.String `tfsdk:"headers"`
	Username              types.String            `tfsdk:"username"`
	Password              types.String            `tfsdk:"password"`
	ClientID              types.String            `tfsdk:"client_id"`
	ClientSecret          types.String            `tfsdk:"client_secret"`
	RefreshToken          types.String            `tfsdk:"refresh_token"`
	TokenURL              types.String            `tfsdk:"token_url"`
	Scopes                []types.String          `tfsdk:"scopes"`
	TokenParameters       map[string]types.String `tfsdk:"token_parameters"`
	OIDCAudience          types.String            `tfsdk:"oidc_audience"`
	AccessTokenFile       types.String            `tfsdk:"access_token_file"`
	AccessToken           types.String            `tfsdk:"access_token"`
	APIKey                types.String            `tfsdk:"api_key"`
	ClientCertificate     types.String            `tfsdk:"client_certificate"`
	ClientKey             types.String            `tfsdk:"client_key"`
	CACertificate         types.String            `tfsdk:"ca_certificate"`
	MaxWait               types.String            `tfsdk:"max_wait"`
	MaxAttempts           types.Number            `tfsdk:"max_attempts"`
	InitialBackoff        types.String            `tfsdk:"initial_backoff"`
	MaxBackoff            types.String            `tfsdk:"max_backoff"`
	RequestTimeout        types.String            `tfsdk:"request_timeout"`
	MaxConcurrentRequests types.Number            `tfsdk:"max_concurrent_requests"`
	AdaptiveThrottling    types.Bool              `tfsdk:"adaptive_throttling"`
	PageSize              types.Number            `tfsdk:"page_size"`
	MaxResponseBytes      types.Number            `tfsdk:"max_response_bytes"`
	PlanReview            types.Bool              `tfsdk:"plan_review"`
	History               types.String            `tfsdk:"history"`
	ReviewFile            types.String            `tfsdk:"review_file"`
}

func (*serviceNowProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	attributes := providerAttributes{}
	attributes.addInstance()
	attributes.addCredentials()
	attributes.addTuning()
	attributes.addReview()
	resp.Schema = schema.Schema{
		MarkdownDescription: "Manages ServiceNow's inbound REST API rate limit rules, " +
			"and reads their counts and violations.",
		Attributes: attributes,
	}
}

// providerAttributes holds the provider's schema attributes. Each is optional and has an environment variable.
type providerAttributes map[string]schema.Attribute

func (a providerAttributes) addInstance() {
	a.addString("instance_url", "The instance's URL, host name or bare name, such as `acme` for "+
		"`https://acme.service-now.com`. A gateway's path is kept as a prefix. HTTPS only, except on loopback.")
	a.addList("former_hosts", "Previous host names of this instance, each with any gateway prefix. "+
		"State written for any other host or prefix is rejected.")
	a.addSecretMap("headers", "Headers for every request to `instance_url`, such as a gateway's key. They are not "+
		"sent to any other server.",
		"use one `Name: value` per line")
	a.addString("ca_certificate", "Certificates to trust in addition to the system's, as PEM text.")
}

func (a providerAttributes) addCredentials() {
	a.addString("username", "The user for basic authentication or, with `client_id`, for the OAuth password grant.")
	a.addSecret("password", "The password for `username`.")
	a.addString(
		"client_id",
		"An OAuth client's ID. With only `client_secret`, it selects the client credentials grant.",
	)
	a.addSecret("client_secret", "The secret for `client_id`.")
	a.addSecret("refresh_token",
		"A refresh token, which with `client_id` and `client_secret` selects the OAuth refresh grant.")
	a.addString("token_url", "An external identity provider's token endpoint, which the OAuth client then uses "+
		"instead of the instance's. HTTPS only, except on loopback.")
	a.addList("scopes", "The scopes to request in the client credentials grant or the password grant.")
	a.addSecretMap("token_parameters", "Additional parameters for each OAuth token request, such as "+
		"`audience`.",
		"use URL query syntax, such as `audience=a&resource=b`")
	a.addString(
		"oidc_audience",
		"Authenticates with the OIDC token of the GitHub Actions job, issued for this audience. "+
			"The job requires the permission `id-token: write`.",
	)
	a.addString("access_token_file",
		"The path of a file in which an external process maintains a valid bearer token. It is read for every request.")
	a.addSecret("access_token", "A static bearer token. The provider cannot renew it.")
	a.addSecret("api_key", "An API key, sent as `x-sn-apikey`.")
	a.addString("client_certificate",
		"A client certificate for mutual TLS, as PEM text. It works alone or with any other credentials.")
	a.addSecret("client_key", "The private key for `client_certificate`, as PEM text.")
}

func (a providerAttributes) addTuning() {
	a.addDuration(maxWait,
		"The maximum duration of one request, including delays and retries. The default exceeds an hourly window.")
	a.addInteger(maxAttempts,
		"The maximum attempts per request. A response with a positive `Retry-After` does not count as an attempt.")
	a.addDuration(initialBackoff, "The maximum delay before the first retry. "+
		"It doubles with each retry, and the actual delay is a random fraction of it.")
	a.addDuration(maxBackoff, "The maximum delay between retries, unless `Retry-After` specifies a longer one.")
	a.addDuration(requestTimeout, "The timeout for one attempt.")
	a.addInteger(maxConcurrentRequests, "The maximum number of in-flight requests, excluding those waiting to retry.")
	a.addBool(adaptiveThrottling, "Whether to halve concurrency on a 429, increment it after 50 consecutive "+
		"successes, and wait for the reset when the instance reports under 10% of a quota remaining.")
	a.addInteger(pageSize, "The number of rows per page.")
	a.addInteger(maxResponseBytes, "The maximum response size, in bytes after decompression.")
}

func (a providerAttributes) addReview() {
	a.addSecret("history", "The `data` of a `servicenow_rate_limit_history`, for the gate, callers and usage. "+
		"A reduction fails if its last recording is more than 72 hours old, unless it reduces only accepted users' "+
		"limits. Null or empty means none.")
	a.addString("review_file", "A file to which each policy or rule that changes appends its verdict and its "+
		"changed limits, as a line of JSON. The binary's `review` subcommand prints it as a pull request comment.")
	a.addBool(planReview,
		"Whether a plan reviews its changes against the instance's recorded traffic, users, tables and routes. "+
			"If false, policies have no gate.")
}

func describeSetting(name, description string) string {
	return fmt.Sprintf("%s Also read from `%s`.", description, formatEnvName(name))
}

func (a providerAttributes) addString(name, description string) {
	a[name] = schema.StringAttribute{Optional: true, MarkdownDescription: describeSetting(name, description)}
}

func (a providerAttributes) addSecret(name, description string) {
	description = describeSetting(name, description)
	a[name] = schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
}

func (a providerAttributes) addSecretMap(name, description, envFormat string) {
	a[name] = schema.MapAttribute{
		Optional: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: describeSetting(name, description) + " In the variable, " + envFormat + ".",
	}
}

func (a providerAttributes) addList(name, description string) {
	description = describeSetting(name, description) + " In the variable, separate the values with commas."
	a[name] = schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func (a providerAttributes) addDuration(s durationSetting, description string) {
	a.addString(s.name, fmt.Sprintf("%s A duration; defaults to `%s`.", description, s.defaultValue))
}

// addInteger adds a NumberAttribute, because the framework reports a fractional Int64Attribute as a provider bug.
func (a providerAttributes) addInteger(s integerSetting, description string) {
	description = fmt.Sprintf(
		"%s From %d to %d; defaults to `%d`.",
		description,
		s.minValue,
		s.maxValue,
		s.defaultValue,
	)
	a[s.name] = schema.NumberAttribute{Optional: true, MarkdownDescription: describeSetting(s.name, description)}
}

func (a providerAttributes) addBool(s boolSetting, description string) {
	description = fmt.Sprintf("%s Defaults to `%t`.", description, s.defaultValue)
	a[s.name] = schema.BoolAttribute{Optional: true, MarkdownDescription: describeSetting(s.name, description)}
}
