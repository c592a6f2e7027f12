package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/charset"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

type (
	durationSetting struct{ name, defaultValue string }
	integerSetting  struct {
		name                             string
		defaultValue, minValue, maxValue int64
	}
	boolSetting struct {
		name         string
		defaultValue bool
	}
)

var (
	maxWait               = durationSetting{"max_wait", "65m"}
	initialBackoff        = durationSetting{"initial_backoff", "500ms"}
	maxBackoff            = durationSetting{"max_backoff", "30s"}
	requestTimeout        = durationSetting{"request_timeout", "75s"}
	maxAttempts           = integerSetting{"max_attempts", 10, 1, 1000}
	maxConcurrentRequests = integerSetting{"max_concurrent_requests", 10, 1, 1000}
	pageSize              = integerSetting{"page_size", 5000, 1, 10000}
	maxResponseBytes      = integerSetting{"max_response_bytes", 64 << 20, 1, 4 << 30}
	adaptiveThrottling    = boolSetting{"adaptive_throttling", false}
	planReview            = boolSetting{"plan_review", true}
)

// settings holds the provider block's values, merged with the environment and the defaults.
type settings struct {
	client                servicenow.Config
	hasCredentialsInBlock bool
	formerHosts           []string
	planReview            bool
	history, reviewFile   string
}

// host returns the instance identifier that is stored in state: the host name and any gateway prefix.
func (s settings) host() string { return servicenow.FormatInstanceName(s.client.URL) }

func formatEnvName(setting string) string { return "SERVICENOW_" + strings.ToUpper(setting) }

// readEnv returns the value of setting's environment variable, without a byte order mark.
func readEnv(setting string) string { return charset.Decode(os.Getenv(formatEnvName(setting))) }

// decodeString returns value without a byte order mark, which Terraform's file function preserves.
func decodeString(value types.String) string { return charset.Decode(value.ValueString()) }

func (m providerModel) resolveSettings(diags *diag.Diagnostics) settings {
	r := settingsReader{diags}
	s := settings{
		formerHosts: r.readFormerHosts(m.FormerHosts),
		planReview:  r.readBool(planReview, m.PlanReview),
		history:     r.readString("history", m.History),
		reviewFile:  strings.TrimSpace(r.readString("review_file", m.ReviewFile)),
		client: servicenow.Config{
			URL:     r.readInstanceURL(m.InstanceURL),
			Headers: r.readHeaders(m.Headers),
			ActionsJob: servicenow.ActionsJob{
				RequestURL:   os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"),
				RequestToken: os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
			},
			CACertificate: r.readString("ca_certificate", m.CACertificate),
			PageSize:      int(r.readInteger(pageSize, m.PageSize)),
			Policy: throttle.Policy{
				MaxWait:          r.readDuration(maxWait, m.MaxWait),
				MaxAttempts:      int(r.readInteger(maxAttempts, m.MaxAttempts)),
				InitialBackoff:   r.readDuration(initialBackoff, m.InitialBackoff),
				MaxBackoff:       r.readDuration(maxBackoff, m.MaxBackoff),
				RequestTimeout:   r.readDuration(requestTimeout, m.RequestTimeout),
				MaxConcurrent:    int(r.readInteger(maxConcurrentRequests, m.MaxConcurrentRequests)),
				Adaptive:         r.readBool(adaptiveThrottling, m.AdaptiveThrottling),
				MaxResponseBytes: r.readInteger(maxResponseBytes, m.MaxResponseBytes),
			},
		},
	}

	s.client.Credentials = m.readCredentials(func(_ string, value types.String) string { return decodeString(value) })
	s.hasCredentialsInBlock = s.client.Credentials != servicenow.Credentials{}
	if !s.hasCredentialsInBlock {
		s.client.Credentials = m.readCredentials(r.readString)
	}
	return s
}

func (m providerModel) readCredentials(read func(name string, value types.String) string) servicenow.Credentials {
	scopes := strings.ReplaceAll(read("scopes", joinList(m.Scopes)), ",", " ")
	return servicenow.Credentials{
		Username:          read("username", m.Username),
		Password:          read("password", m.Password),
		ClientID:          read("client_id", m.ClientID),
		ClientSecret:      read("client_secret", m.ClientSecret),
		RefreshToken:      read("refresh_token", m.RefreshToken),
		TokenURL:          read("token_url", m.TokenURL),
		Scopes:            strings.TrimSpace(scopes),
		TokenParameters:   read("token_parameters", encodeQuery(m.TokenParameters)),
		OIDCAudience:      read("oidc_audience", m.OIDCAudience),
		AccessTokenFile:   read("access_token_file", m.AccessTokenFile),
		AccessToken:       read("access_token", m.AccessToken),
		APIKey:            read("api_key", m.APIKey),
		ClientCertificate: read("client_certificate", m.ClientCertificate),
		ClientKey:         read("client_key", m.ClientKey),
	}
}

// joinList returns values in the comma-separated format of the environment variable, omitting null elements.
func joinList(values []types.String) types.String {
	var texts []string
	for _, value := range values {
		if !value.IsNull() {
			texts = append(texts, decodeString(value))
		}
	}
	return types.StringValue(strings.Join(texts, ","))
}

// encodeQuery returns values in the URL query format of the environment variable, omitting null elements.
func encodeQuery(values map[string]types.String) types.String {
	query := url.Values{}
	for name, value := range values {
		if !value.IsNull() {
			query.Set(strings.TrimSpace(name), strings.TrimSpace(decodeString(value)))
		}
	}
	return types.StringValue(query.Encode())
}

// settingsReader reads each setting from the provider block, or else from the environment, and validates it.
type settingsReader struct{ diags *diag.Diagnostics }

func (r settingsReader) addError(name string, err error) {
	r.diags.AddAttributeError(path.Root(name), "Invalid "+name, formatSettingError(name, err))
}

// addSensitiveError adds an error without an attribute path, because Terraform would print the source line, which
// may contain a secret.
func (r settingsReader) addSensitiveError(name string, err error) {
	r.diags.AddError("Invalid "+name, formatSettingError(name, err))
}

func formatSettingError(name string, err error) string {
	return truncateValues(fmt.Sprintf("Check %s, or %s in the environment: %v.", name, formatEnvName(name), err))
}

func (settingsReader) readString(name string, value types.String) string {
	return cmp.Or(decodeString(value), readEnv(name))
}

func (r settingsReader) readDuration(s durationSetting, value types.String) time.Duration {
	duration, err := usage.ParseDuration(cmp.Or(r.readString(s.name, value), s.defaultValue))
	if err != nil {
		r.addError(s.name, err)
	}
	return duration
}

func (r settingsReader) readInteger(s integerSetting, value types.Number) int64 {
	text := cmp.Or(strings.TrimSpace(readEnv(s.name)), strconv.FormatInt(s.defaultValue, 10))
	if !value.IsNull() {
		text = value.ValueBigFloat().Text('g', 15)
	}
	number, err := integerRange{s.minValue, s.maxValue}.parseText(text)
	if err != nil {
		r.addError(s.name, err)
	}
	return number
}

func (r settingsReader) readBool(s boolSetting, value types.Bool) bool {
	if !value.IsNull() {
		return value.ValueBool()
	}
	text := cmp.Or(strings.TrimSpace(readEnv(s.name)), strconv.FormatBool(s.defaultValue))
	flag, err := strconv.ParseBool(text)
	if err != nil {
		r.addError(s.name, fmt.Errorf("%.40q must be true or false", text))
	}
	return flag
}

func (r settingsReader) readInstanceURL(value types.String) *url.URL {
	const name = "instance_url"
	text := r.readString(name, value)
	if text == "" {
		r.diags.AddAttributeError(path.Root(name), "No ServiceNow instance is set",
			fmt.Sprintf("Set %s in the provider block, or %s in the environment.", name, formatEnvName(name)))
		return nil
	}
	address, err := servicenow.ParseInstanceURL(text)
	if err != nil {
		r.addSensitiveError(name, err)
	}
	return address
}

func (r settingsReader) readFormerHosts(values []types.String) []string {
	const name = "former_hosts"
	commaSeparated := readEnv(name)
	if values != nil {
		commaSeparated = joinList(values).ValueString()
	}
	var hosts []string
	for text := range strings.SplitSeq(commaSeparated, ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		host, err := servicenow.ParseInstanceName(text)
		if err != nil {
			r.addError(name, err)
			continue
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (r settingsReader) readHeaders(values map[string]types.String) http.Header {
	headers, err := convertHeaders(values)
	if values == nil {
		headers, err = servicenow.ParseHeaders(readEnv("headers"))
	}
	if err != nil {
		r.addSensitiveError("headers", err)
	}
	return headers
}

func convertHeaders(values map[string]types.String) (http.Header, error) {
	headers := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name].IsNull() {
			continue
		}
		err := servicenow.AddHeader(headers, name, decodeString(values[name]))
		if err != nil {
			return nil, err
		}
	}
	return headers, nil
}
