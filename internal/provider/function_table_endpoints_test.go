package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestTableEndpointsFunction_InvalidAccess_Fails(t *testing.T) {
	actual, err := callFunction(t, tableEndpointsFunction{}, types.StringValue("incident"), types.StringValue("delete"))
	if err == nil {
		t.Fatalf("table_endpoints() = %v, expected an error", actual)
	}
	assertContainsAll(t, err.Text, "access must be one of")
}
