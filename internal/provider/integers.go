package provider

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Integer arguments are declared as number attributes. In an integer attribute, the framework reports a fraction as a
// provider bug before any validator runs.

// maxSafeInteger is the bound up to which a float64 represents every integer exactly.
const maxSafeInteger = 1 << 53

// integerRange is an inclusive range of integers.
type integerRange struct{ min, max int64 }

// newIntegerValidators returns validators that accept the integers from minValue to maxValue.
func newIntegerValidators(minValue, maxValue int64) []validator.Number {
	return []validator.Number{numberValidator(integerRange{minValue, maxValue}.validate)}
}

// parse returns number as an int64, or an error if it is fractional or outside r. It rounds number to a float64
// first, which removes the rounding error of Terraform's arithmetic in expressions such as 1000 * 1.1.
func (r integerRange) parse(number *big.Float) (int64, error) {
	value := toFloat64(number)
	if value < float64(r.min) || value > float64(r.max) {
		return 0, fmt.Errorf("the value must be between %d and %d, got %.16g", r.min, r.max, value)
	}
	if value != math.Trunc(value) {
		text := strconv.FormatFloat(value, 'f', -1, 64)
		return 0, fmt.Errorf("%s is not an integer; round it up with ceil(%s)", text, text)
	}
	return int64(value), nil
}

// parseText is like parse for a number in text form, such as the value of an environment variable.
func (r integerRange) parseText(text string) (int64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		return 0, fmt.Errorf("the value must be an integer between %d and %d, got %.40q", r.min, r.max, text)
	}
	return r.parse(big.NewFloat(value))
}

// validate returns the error of parse.
func (r integerRange) validate(number *big.Float) error {
	_, err := r.parse(number)
	return err
}

// numberValidator adapts a function that returns an error for an invalid number to validator.Number.
type numberValidator func(*big.Float) error

func (numberValidator) Description(context.Context) string { return "value must be in range" }

func (v numberValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v numberValidator) ValidateNumber(
	_ context.Context,
	req validator.NumberRequest,
	resp *validator.NumberResponse,
) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := v(req.ConfigValue.ValueBigFloat()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), formatError(err))
	}
}

// toInt64 converts a validated number to an int64. It returns 0 for null and unknown.
func toInt64(number types.Number) int64 {
	if number.IsNull() || number.IsUnknown() {
		return 0
	}
	return int64(toFloat64(number.ValueBigFloat()))
}

// toFloat64 returns the float64 nearest to number.
func toFloat64(number *big.Float) float64 {
	nearest, _ := number.Float64()
	return nearest
}

func newNumberValue(integer int64) types.Number {
	return types.NumberValue(new(big.Float).SetInt64(integer))
}
