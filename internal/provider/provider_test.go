package provider

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// blockArgs holds the arguments of a configuration block, in the form that encoding/json accepts.
type blockArgs = map[string]any

// testResource is a resource's configuration, state and pending plan.
type testResource struct {
	typeName string
	config   blockArgs
	state    *tfprotov6.DynamicValue
	identity *tfprotov6.ResourceIdentityData
	private  []byte
	hasDiff  bool
}

// protocolEnv calls the provider in process through the plugin protocol, against a simulator. Like Terraform, it
// starts a new provider for each plan and each apply. It handles resources sequentially, in the order they were added.
type protocolEnv struct {
	*fixture.Instance
	t         *testing.T
	schemas   *tfprotov6.GetProviderSchemaResponse
	resources []*testResource
	clock     *simulator.Clock
	// providerConfig holds arguments of the provider block, in addition to the URL and credentials.
	providerConfig blockArgs
}

// newProtocolEnv starts a simulator with a frozen clock, and marks t as parallel.
func newProtocolEnv(t *testing.T) *protocolEnv {
	t.Helper()
	return newProtocolEnvWithQuirks(t, simulator.Quirks{})
}

func newProtocolEnvWithQuirks(t *testing.T, quirks simulator.Quirks) *protocolEnv {
	t.Helper()
	t.Parallel()
	clock := simulator.NewClock(time.Now())
	instance := fixture.NewWithOptions(t, simulator.Options{Now: clock.Now, Quirks: quirks})
	schemas, err := newProtocolServer().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	fixture.RequireNoError(t, err)
	return &protocolEnv{Instance: instance, t: t, schemas: schemas, clock: clock, providerConfig: blockArgs{}}
}

func newProtocolServer() tfprotov6.ProviderServer {
	return providerserver.NewProtocol6(New("test", time.Now))()
}

// startProvider returns a new provider that is configured for the simulator.
func (env *protocolEnv) startProvider() tfprotov6.ProviderServer {
	env.t.Helper()
	server := newProtocolServer()
	_, err := server.GetProviderSchema(env.t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	fixture.RequireNoError(env.t, err)
	config := blockArgs{
		"instance_url": env.URL, "username": simulator.ServiceAccount, "password": simulator.Password,
		"initial_backoff": "1ms", "max_backoff": "2ms",
	}
	maps.Copy(config, env.providerConfig)
	resp, err := server.ConfigureProvider(env.t.Context(), &tfprotov6.ConfigureProviderRequest{
		Config: env.encodeJSON(config),
	})
	fixture.RequireNoError(env.t, err)
	env.newResult(resp.Diagnostics).assertSuccess()
	return server
}

func (env *protocolEnv) encodeJSON(args blockArgs) *tfprotov6.DynamicValue {
	env.t.Helper()
	encoded, err := json.Marshal(args)
	fixture.RequireNoError(env.t, err)
	return &tfprotov6.DynamicValue{JSON: encoded}
}

// decodeAttributes returns the attributes of value, a resource of typeName. The map is empty if value is null.
func (env *protocolEnv) decodeAttributes(typeName string, value *tfprotov6.DynamicValue) map[string]tftypes.Value {
	env.t.Helper()
	object, err := value.Unmarshal(env.schemas.ResourceSchemas[typeName].ValueType())
	fixture.RequireNoError(env.t, err)
	attributes := map[string]tftypes.Value{}
	fixture.RequireNoError(env.t, object.As(&attributes))
	return attributes
}

// addResource adds a resource of typeName that has config and no state.
func (env *protocolEnv) addResource(typeName string, config blockArgs) *testResource {
	resource := &testResource{typeName: typeName, config: config, state: env.encodeJSON(nil)}
	env.resources = append(env.resources, resource)
	return resource
}

// hasState reports whether resource exists in state.
func (env *protocolEnv) hasState(resource *testResource) bool {
	return len(env.decodeAttributes(resource.typeName, resource.state)) > 0
}

// importResource sets the state of resource by importing id.
func (env *protocolEnv) importResource(resource *testResource, id string) *protocolResult {
	env.t.Helper()
	resp, err := env.startProvider().ImportResourceState(env.t.Context(), &tfprotov6.ImportResourceStateRequest{
		TypeName: resource.typeName, ID: id,
	})
	fixture.RequireNoError(env.t, err)
	for _, imported := range resp.ImportedResources {
		resource.state, resource.identity, resource.private = imported.State, imported.Identity, imported.Private
	}
	return env.newResult(resp.Diagnostics)
}

// plan validates, refreshes and plans each resource.
func (env *protocolEnv) plan() *protocolResult {
	env.t.Helper()
	server, result := env.startProvider(), env.newResult(nil)
	for _, resource := range env.resources {
		resp, err := server.ValidateResourceConfig(env.t.Context(), &tfprotov6.ValidateResourceConfigRequest{
			TypeName: resource.typeName, Config: env.encodeJSON(resource.config),
		})
		fixture.RequireNoError(env.t, err)
		if result.addDiagnostics(resp.Diagnostics) && env.refreshResource(server, resource, result) {
			env.planResource(server, resource, result)
		}
	}
	return result
}

// refreshResource updates the state of resource, if it has one, and reports whether that succeeded.
func (env *protocolEnv) refreshResource(
	server tfprotov6.ProviderServer, resource *testResource, result *protocolResult,
) bool {
	env.t.Helper()
	if !env.hasState(resource) {
		return true
	}
	resp, err := server.ReadResource(env.t.Context(), &tfprotov6.ReadResourceRequest{
		TypeName: resource.typeName, CurrentState: resource.state, CurrentIdentity: resource.identity,
		Private: resource.private,
	})
	fixture.RequireNoError(env.t, err)
	if !result.addDiagnostics(resp.Diagnostics) {
		return false
	}
	resource.state, resource.identity, resource.private = resp.NewState, resp.NewIdentity, resp.Private
	return true
}

// planResource sets resource.hasDiff and returns the plan, or nil on an error. Like Terraform, it requires each
// configured attribute to be planned as either its configured or its prior value.
func (env *protocolEnv) planResource(
	server tfprotov6.ProviderServer, resource *testResource, result *protocolResult,
) *tfprotov6.PlanResourceChangeResponse {
	env.t.Helper()
	schema, config := env.schemas.ResourceSchemas[resource.typeName], env.encodeJSON(resource.config)
	prior, proposed := env.decodeAttributes(resource.typeName, resource.state),
		env.decodeAttributes(resource.typeName, config)
	configured := maps.Clone(proposed)
	for _, attribute := range schema.Block.Attributes {
		if name := attribute.Name; attribute.Computed && configured[name].IsNull() {
			delete(configured, name)
			if len(prior) > 0 {
				proposed[name] = prior[name]
			}
		}
	}
	proposedState, err := tfprotov6.NewDynamicValue(schema.ValueType(), tftypes.NewValue(schema.ValueType(), proposed))
	fixture.RequireNoError(env.t, err)
	resp, err := server.PlanResourceChange(env.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: resource.typeName, Config: config, ProposedNewState: &proposedState,
		PriorState: resource.state, PriorIdentity: resource.identity, PriorPrivate: resource.private,
	})
	fixture.RequireNoError(env.t, err)
	if !result.addDiagnostics(resp.Diagnostics) {
		return nil
	}
	planned := env.decodeAttributes(resource.typeName, resp.PlannedState)
	for name, value := range configured {
		if !planned[name].Equal(value) && !planned[name].Equal(prior[name]) {
			env.t.Errorf("planned %s = %v, expected %v or %v", name, planned[name], value, prior[name])
		}
	}
	resource.hasDiff = !maps.EqualFunc(prior, planned, tftypes.Value.Equal)
	return resp
}

// applyPlan applies each resource for which the last plan had a diff, and adds the diagnostics to result. Like
// Terraform, it plans each of them again, and requires the new state to match each known planned value.
func (env *protocolEnv) applyPlan(result *protocolResult) *protocolResult {
	env.t.Helper()
	server := env.startProvider()
	for _, resource := range env.resources {
		if !resource.hasDiff {
			continue
		}
		plan := env.planResource(server, resource, result)
		if plan == nil {
			continue
		}
		resp, err := server.ApplyResourceChange(env.t.Context(), &tfprotov6.ApplyResourceChangeRequest{
			TypeName: resource.typeName, Config: env.encodeJSON(resource.config), PriorState: resource.state,
			PlannedState: plan.PlannedState, PlannedIdentity: plan.PlannedIdentity, PlannedPrivate: plan.PlannedPrivate,
		})
		fixture.RequireNoError(env.t, err)
		resource.state, resource.identity, resource.private = resp.NewState, resp.NewIdentity, resp.Private
		if !result.addDiagnostics(resp.Diagnostics) {
			continue
		}
		applied := env.decodeAttributes(resource.typeName, resp.NewState)
		for name, planned := range env.decodeAttributes(resource.typeName, plan.PlannedState) {
			if !applied[name].IsFullyKnown() || (planned.IsFullyKnown() && !planned.Equal(applied[name])) {
				env.t.Errorf("applied %s = %v, expected the planned value %v", name, applied[name], planned)
			}
		}
	}
	return result
}

// apply runs a plan, which must succeed, and applies it. The result has the diagnostics of both.
func (env *protocolEnv) apply() *protocolResult {
	env.t.Helper()
	return env.applyPlan(env.plan().assertSuccess())
}

// assertEmptyPlan runs a plan, and fails the test unless it succeeds with no diff.
func (env *protocolEnv) assertEmptyPlan() *protocolResult {
	env.t.Helper()
	result := env.plan().assertSuccess()
	for _, resource := range env.resources {
		if resource.hasDiff {
			env.t.Errorf("the plan has a diff for %v, expected none", resource.config)
		}
	}
	return result
}

// readDataSource validates config and reads source. On success it decodes the state into model, unless model is nil.
func (env *protocolEnv) readDataSource(source datasource.DataSource, config blockArgs, model any) *protocolResult {
	env.t.Helper()
	var (
		metadata datasource.MetadataResponse
		schema   datasource.SchemaResponse
	)
	ctx, server := env.t.Context(), env.startProvider()
	source.Metadata(ctx, datasource.MetadataRequest{ProviderTypeName: providerType}, &metadata)
	source.Schema(ctx, datasource.SchemaRequest{}, &schema)
	validation, err := server.ValidateDataResourceConfig(ctx, &tfprotov6.ValidateDataResourceConfigRequest{
		TypeName: metadata.TypeName, Config: env.encodeJSON(config),
	})
	fixture.RequireNoError(env.t, err)
	result := env.newResult(validation.Diagnostics)
	if result.hasError {
		return result
	}
	resp, err := server.ReadDataSource(ctx, &tfprotov6.ReadDataSourceRequest{
		TypeName: metadata.TypeName, Config: env.encodeJSON(config),
	})
	fixture.RequireNoError(env.t, err)
	if result.addDiagnostics(resp.Diagnostics) && model != nil {
		raw, err := resp.State.Unmarshal(schema.Schema.Type().TerraformType(ctx))
		fixture.RequireNoError(env.t, err)
		if diags := (tfsdk.State{Schema: schema.Schema, Raw: raw}).Get(ctx, model); diags.HasError() {
			env.t.Fatalf("State.Get() = %v, expected no error", diags)
		}
	}
	return result
}

// protocolResult accumulates the diagnostics of one or more RPCs.
type protocolResult struct {
	t        *testing.T
	text     string
	hasError bool
}

func (env *protocolEnv) newResult(diagnostics []*tfprotov6.Diagnostic) *protocolResult {
	result := &protocolResult{t: env.t}
	result.addDiagnostics(diagnostics)
	return result
}

// addDiagnostics appends diagnostics to r, and returns false if one of them is an error.
func (r *protocolResult) addDiagnostics(diagnostics []*tfprotov6.Diagnostic) bool {
	for _, diagnostic := range diagnostics {
		r.text += diagnostic.Summary + "\n" + diagnostic.Detail + "\n"
	}
	hasError := slices.ContainsFunc(diagnostics, func(diagnostic *tfprotov6.Diagnostic) bool {
		return diagnostic.Severity == tfprotov6.DiagnosticSeverityError
	})
	r.hasError = r.hasError || hasError
	return !hasError
}

// assertSuccess requires that r has no error, and that its warnings contain each of phrases.
func (r *protocolResult) assertSuccess(phrases ...string) *protocolResult {
	r.t.Helper()
	if r.hasError {
		r.t.Fatalf("diagnostics = %q, expected no error", r.text)
	}
	assertContainsAll(r.t, r.text, phrases...)
	return r
}

// assertError requires that r has an error, and that its diagnostics contain each of phrases.
func (r *protocolResult) assertError(phrases ...string) *protocolResult {
	r.t.Helper()
	if !r.hasError {
		r.t.Fatalf("diagnostics = %q, expected an error", r.text)
	}
	assertContainsAll(r.t, r.text, phrases...)
	return r
}

func (r *protocolResult) assertNotContains(phrase string) {
	r.t.Helper()
	if strings.Contains(r.text, phrase) {
		r.t.Errorf("diagnostics = %q, expected them not to contain %q", r.text, phrase)
	}
}

func (r *protocolResult) assertNoDiagnostics() {
	r.t.Helper()
	fixture.AssertEqual(r.t, "diagnostics", r.text, "")
}

func assertContainsAll(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("text = %q, expected it to contain %q", text, phrase)
		}
	}
}
