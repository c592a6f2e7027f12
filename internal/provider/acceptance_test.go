package provider

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// The acceptance tests run against SERVICENOW_INSTANCE_URL if TF_ACC is set, and against a simulator otherwise. They
// modify only rules whose name or table has a random prefix. TestAccAPI tests use the REST API directly, and
// TestAccCLI tests need a Terraform CLI.

type record = servicenow.Record

// acceptanceRulesTable repeats the column names, so that the tests are independent of package store.
var acceptanceRulesTable = servicenow.Table{Name: "sys_rate_limit_rules", Columns: strings.Fields(
	"sys_id name active api version api_resource table import_set_table " +
		"rest_api_resource requests type role role.name user user.user_name sys_scope " +
		"sys_created_by sys_updated_by sys_updated_on",
)}

// acceptanceEnv is a REST client for the instance under test.
type acceptanceEnv struct {
	*servicenow.Client
	t      *testing.T
	config servicenow.Config
	// prefix is the random prefix of every test rule's name. It is also the name of a nonexistent table.
	prefix      string
	currentUser record
}

func newAcceptanceEnv(t *testing.T) *acceptanceEnv {
	t.Helper()
	if os.Getenv("TF_ACC") == "" {
		startSimulator(t)
	}
	var diags diag.Diagnostics
	settings := providerModel{}.resolveSettings(&diags)
	if diags.HasError() {
		t.Fatal(diags)
	}
	settings.client.Now, settings.client.Observe = time.Now, func(context.Context, throttle.Event) {}
	client, err := servicenow.New(settings.client)
	fixture.RequireNoError(t, err)
	env := &acceptanceEnv{
		Client: client,
		t:      t,
		config: settings.client,
		prefix: "u_tfacc_" + strings.ToLower(rand.Text()[:10]),
	}

	users := env.listRows(
		servicenow.Table{Name: "sys_user", Columns: []string{"sys_id", "user_name"}},
		servicenow.CurrentUser(),
	)
	if len(users) != 1 {
		t.Fatalf(
			"sys_id=javascript:gs.getUserID() found %d users; "+
				"these tests need an account that can read sys_user and sys_user_role",
			len(users),
		)
	}
	env.currentUser = users[0]
	t.Cleanup(func() {
		for _, rule := range env.listTestRules() {
			if err := env.Delete(context.Background(), acceptanceRulesTable, rule.ID()); err != nil {
				t.Errorf("cleanup failed to delete rule %s: %v", rule.ID(), err)
			}
		}
	})
	return env
}

func startSimulator(t *testing.T) {
	t.Helper()
	instance, err := simulator.Start(simulator.Options{})
	fixture.RequireNoError(t, err)
	t.Cleanup(instance.Close)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SERVICENOW_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range instance.Environment() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func (env *acceptanceEnv) listRows(table servicenow.Table, query servicenow.Query) []record {
	env.t.Helper()
	var rows []record
	_, err := env.Scan(context.Background(), table, query, func(row record) error {
		rows = append(rows, row)
		return nil
	})
	fixture.RequireNoError(env.t, err)
	return rows
}

// listTestRules returns the rules that this test created. It filters on the client: if the instance ignored a query
// filter, cleanup would delete every rule.
func (env *acceptanceEnv) listTestRules() []record {
	env.t.Helper()
	var testRules []record
	for _, rule := range env.listRows(acceptanceRulesTable, servicenow.Query{}) {
		if strings.HasPrefix(rule["name"], env.prefix) || rule["table"] == env.prefix {
			testRules = append(testRules, rule)
		}
	}
	return testRules
}

// newTestCase configures terraform-plugin-testing with a CLI and returns a test case that serves the provider in
// process. Only TestAccCLI tests may call it.
func (env *acceptanceEnv) newTestCase() resource.TestCase {
	env.t.Helper()
	cli, err := toolchain.FindCLI(env.t.Context(), toolchain.AllFeaturesVersion)
	fixture.RequireNoError(env.t, err)
	env.t.Setenv("TF_ACC_TERRAFORM_PATH", cli.Path)
	env.t.Setenv("CHECKPOINT_DISABLE", "1")
	if cli.OpenTofu {
		env.t.Setenv("TF_ACC_PROVIDER_HOST", "registry.opentofu.org")
		env.t.Setenv("TF_ACC_PROVIDER_NAMESPACE", "hashicorp")
	}
	return resource.TestCase{ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
		providerType: providerserver.NewProtocol6WithError(New("test", time.Now)),
	}}
}
