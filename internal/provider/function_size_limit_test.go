package provider

import (
	"math/big"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestSizeLimitFunction_InvalidArgument_Fails(t *testing.T) {
	for name, test := range map[string]struct {
		pollers                      float64
		pollInterval, expectedPhrase string
	}{
		"fractional pollers":    {1.5, "5s", "1.5 is not an integer; round it up with ceil"},
		"interval without unit": {1, "5", "not a positive duration"},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := callFunction(t, sizeLimitFunction{},
				types.NumberValue(big.NewFloat(test.pollers)), types.StringValue(test.pollInterval),
				newNumberValue(0), newNumberValue(1), newNumberValue(0))
			if err == nil {
				t.Fatalf("size_limit() = %v, expected an error", actual)
			}
			assertContainsAll(t, err.Text, test.expectedPhrase)
		})
	}
}
