package provider

import (
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// resolveWithEnv resolves model with only instance_url and the NAME=value entries in variables set in the environment.
func resolveWithEnv(t *testing.T, model providerModel, variables ...string) (settings, diag.Diagnostics) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SERVICENOW_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range append([]string{"INSTANCE_URL=acme"}, variables...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv("SERVICENOW_"+name, value)
	}
	var diags diag.Diagnostics
	resolved := model.resolveSettings(&diags)
	return resolved, diags
}

func TestResolveSettings_NothingSet_UsesDefaults(t *testing.T) {
	actual, diags := resolveWithEnv(t, providerModel{})
	fixture.AssertEqual(t, "diagnostic count", len(diags), 0)
	fixture.AssertEqual(t, "host", actual.host(), "acme.service-now.com")
	fixture.AssertEqual(t, "page size", actual.client.PageSize, 5000)
	fixture.AssertEqual(t, "plan review", actual.planReview, true)
	fixture.AssertEqual(t, "policy", actual.client.Policy, throttle.Policy{
		MaxWait:          65 * time.Minute,
		MaxAttempts:      10,
		InitialBackoff:   500 * time.Millisecond,
		MaxBackoff:       30 * time.Second,
		RequestTimeout:   75 * time.Second,
		MaxConcurrent:    10,
		MaxResponseBytes: 64 << 20,
	})
}

func TestResolveSettings_BlockAndEnvironment_BlockTakesPrecedence(t *testing.T) {
	model := providerModel{
		PageSize:    types.NumberValue(big.NewFloat(50.0)),
		PlanReview:  types.BoolValue(false),
		FormerHosts: []types.String{types.StringNull(), types.StringValue("old")},
		Headers:     map[string]types.String{"tenant": types.StringValue("a\n"), "unset": types.StringNull()},
	}
	actual, diags := resolveWithEnv(t, model,
		"PAGE_SIZE=99.5", "PLAN_REVIEW=true", "FORMER_HOSTS=other", "HEADERS=Other: b", "MAX_ATTEMPTS= 3 ")
	fixture.AssertEqual(t, "diagnostic count", len(diags), 0)
	fixture.AssertEqual(t, "page size", actual.client.PageSize, 50)
	fixture.AssertEqual(t, "plan review", actual.planReview, false)
	fixture.AssertEqual(t, "former hosts", fmt.Sprint(actual.formerHosts), "[old.service-now.com]")
	fixture.AssertEqual(t, "headers", fmt.Sprint(actual.client.Headers), "map[Tenant:[a]]")
	fixture.AssertEqual(t, "max attempts", actual.client.Policy.MaxAttempts, 3)
}

func TestResolveSettings_CredentialInBlock_IgnoresAllEnvironmentCredentials(t *testing.T) {
	text := types.StringValue
	for name, c := range map[string]struct {
		model    providerModel
		expected servicenow.Credentials
	}{
		"none":          {providerModel{}, servicenow.Credentials{Username: "env", Password: "p", Scopes: "a b"}},
		"username":      {providerModel{Username: text("admin")}, servicenow.Credentials{Username: "admin"}},
		"api_key":       {providerModel{APIKey: text("k")}, servicenow.Credentials{APIKey: "k"}},
		"oidc_audience": {providerModel{OIDCAudience: text("a")}, servicenow.Credentials{OIDCAudience: "a"}},
		"token_url":     {providerModel{TokenURL: text("u")}, servicenow.Credentials{TokenURL: "u"}},
		"scopes": {
			providerModel{Scopes: []types.String{types.StringNull(), text("x"), text("y")}},
			servicenow.Credentials{Scopes: "x y"},
		},
		"token_parameters": {
			providerModel{TokenParameters: map[string]types.String{"audience": text("a:b"), "x": types.StringNull()}},
			servicenow.Credentials{TokenParameters: "audience=a%3Ab"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			actual, _ := resolveWithEnv(t, c.model, "USERNAME=env", "PASSWORD=p", "SCOPES=a,b")
			fixture.AssertEqual(t, "credentials", actual.client.Credentials, c.expected)
			fixture.AssertEqual(t, "hasCredentialsInBlock", actual.hasCredentialsInBlock, name != "none")
		})
	}
}

func TestResolveSettings_InvalidValue_NamesSettingAndCause(t *testing.T) {
	for _, c := range []struct {
		setting  string
		model    providerModel
		envValue string
		expected string
	}{
		{setting: "max_wait", envValue: "65", expected: "SERVICENOW_MAX_WAIT"},
		{setting: "max_wait", envValue: strings.Repeat("x", 5000), expected: "xxx"},
		{setting: "plan_review", envValue: "maybe", expected: `"maybe" must be true or false`},
		{setting: "page_size", envValue: "99.5", expected: "ceil(99.5)"},
		{setting: "page_size", model: providerModel{PageSize: newNumberValue(10001)}, expected: "between 1 and 10000"},
		{setting: "instance_url", envValue: "http://acme.example", expected: "must use https"},
		{setting: "instance_url", envValue: "https://me:s3cret@acme", expected: "must not contain a user name"},
		{setting: "former_hosts", envValue: "two words", expected: "must be a URL"},
		{
			setting:  "headers",
			model:    providerModel{Headers: map[string]types.String{"authorization": types.StringValue("s3cret")}},
			expected: "the header Authorization is reserved",
		},
	} {
		t.Run(c.setting, func(t *testing.T) {
			_, diags := resolveWithEnv(t, c.model, strings.ToUpper(c.setting)+"="+c.envValue)
			if diags.ErrorsCount() != 1 {
				t.Fatalf("diagnostics = %v, expected one error", diags)
			}
			fixture.AssertEqual(t, "summary", diags[0].Summary(), "Invalid "+c.setting)
			detail := diags[0].Detail()
			if !strings.Contains(detail, c.expected) || strings.Contains(detail, "s3cret") || len(detail) > 1000 {
				t.Errorf("detail = %q, expected %q in at most 1,000 bytes without the secret", detail, c.expected)
			}
			// Terraform prints the source line of a diagnostic that has a path.
			_, hasPath := diags[0].(diag.DiagnosticWithPath)
			fixture.AssertEqual(t, "has a path", hasPath, c.setting != "headers" && c.setting != "instance_url")
		})
	}
}

func TestResolveSettings_ByteOrderMark_IsRemoved(t *testing.T) {
	value := types.StringValue("\ufeffx")
	model := providerModel{
		AccessToken: value, History: value, Headers: map[string]types.String{"Key": value},
		TokenParameters: map[string]types.String{"key": value},
	}
	actual, diags := resolveWithEnv(t, model, "CA_CERTIFICATE=\ufeffx", "PAGE_SIZE=\ufeff7")
	fixture.AssertEqual(t, "diagnostic count", len(diags), 0)
	fixture.AssertEqual(t, "credentials", actual.client.Credentials,
		servicenow.Credentials{AccessToken: "x", TokenParameters: "key=x"})
	fixture.AssertEqual(t, "history", actual.history, "x")
	fixture.AssertEqual(t, "header", actual.client.Headers.Get("Key"), "x")
	fixture.AssertEqual(t, "CA certificate", actual.client.CACertificate, "x")
	fixture.AssertEqual(t, "page size", actual.client.PageSize, 7)
}
