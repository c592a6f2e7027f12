package provider

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestIntegerRange_ParseText(t *testing.T) {
	for text, test := range map[string]struct {
		expected      int64
		expectedError string
	}{
		"1":     {expected: 1},
		"1000":  {expected: 1000},
		"1e2":   {expected: 100},
		"0":     {expectedError: "the value must be between 1 and 1000, got 0"},
		"1001":  {expectedError: "the value must be between 1 and 1000, got 1001"},
		"Inf":   {expectedError: "the value must be between 1 and 1000, got +Inf"},
		"202.5": {expectedError: "202.5 is not an integer; round it up with ceil(202.5)"},
		"NaN":   {expectedError: `the value must be an integer between 1 and 1000, got "NaN"`},
		"ten":   {expectedError: `the value must be an integer between 1 and 1000, got "ten"`},
	} {
		t.Run(text, func(t *testing.T) {
			actual, err := integerRange{1, 1000}.parseText(text)
			var actualError string
			if err != nil {
				actualError = err.Error()
			}
			fixture.AssertEqual(t, "error", actualError, test.expectedError)
			fixture.AssertEqual(t, "value", actual, test.expected)
		})
	}
}

func TestIntegerRange_Parse_IgnoresArithmeticRoundingError(t *testing.T) {
	const terraformPrecision = 512
	factor, _, err := big.ParseFloat("1.1", 10, terraformPrecision, big.ToNearestEven)
	fixture.RequireNoError(t, err)
	for multiple := range int64(1000) {
		product := new(big.Float).Mul(factor, new(big.Float).SetInt64(10*multiple))
		if actual, err := (integerRange{0, maxSafeInteger}).parse(product); err != nil || actual != 11*multiple {
			t.Fatalf("parse(%d * 1.1) = %d, %v, expected %d", 10*multiple, actual, err, 11*multiple)
		}
	}
}

func TestIntegerRange_RandomInteger_RoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		expected := random.Int64N(maxSafeInteger) >> random.IntN(53)
		actual, err := integerRange{0, maxSafeInteger}.parseText(strconv.FormatInt(expected, 10))
		if err != nil || actual != expected {
			t.Fatalf("parseText(%d) = %d, %v, expected the same value", expected, actual, err)
		}
		fixture.AssertEqual(t, "toInt64(newNumberValue())", toInt64(newNumberValue(expected)), expected)
	}
}

func TestToInt64(t *testing.T) {
	fixture.AssertEqual(t, "toInt64(null)", toInt64(types.NumberNull()), 0)
	fixture.AssertEqual(t, "toInt64(unknown)", toInt64(types.NumberUnknown()), 0)
	fixture.AssertEqual(t, "toInt64(MaxInt32)", toInt64(newNumberValue(math.MaxInt32)), math.MaxInt32)
}
