package usage

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// DefaultHeadroom is the fraction of the peak demand that a suggested limit adds by default.
const DefaultHeadroom = 0.2

// MaxHeadroom is the largest headroom. It is low enough to reject a percentage passed as a fraction.
const MaxHeadroom = 4

// Workload describes one user's requests to one endpoint in the peak hour.
type Workload struct {
	Pollers      int64
	PollInterval time.Duration
	BackfillRows int64
	PageSize     int64
}

// ComputeLimit returns the hourly limit for w: each poller's polls and one startup probe, plus the backfill's pages,
// increased by headroom.
func (w Workload) ComputeLimit(headroom float64) (int64, error) {
	isPageSizeMissing := w.BackfillRows > 0 && w.PageSize <= 0
	if w.Pollers < 0 || w.BackfillRows < 0 || w.PollInterval <= 0 || isPageSizeMissing {
		return 0, errors.New("pollers and backfill_rows cannot be negative, " +
			"and poll_interval and a backfill's page_size must be positive")
	}
	requests := roundUp(big.NewRat(int64(time.Hour), int64(w.PollInterval)))
	requests.Add(requests, big.NewInt(1))
	requests.Mul(requests, big.NewInt(w.Pollers))
	requests.Add(requests, roundUp(big.NewRat(w.BackfillRows, max(w.PageSize, 1))))
	if requests.Sign() == 0 {
		return 0, errors.New("pollers or backfill_rows must be positive")
	}
	limit, err := addHeadroom(requests, headroom)
	if err != nil {
		return 0, err
	}
	if limit.Cmp(big.NewInt(ratelimit.MaxLimit)) > 0 {
		return 0, fmt.Errorf("the workload exceeds the maximum limit, %d requests per hour", ratelimit.MaxLimit)
	}
	return limit.Int64(), nil
}

// SuggestLimit returns peak increased by headroom, rounded up and capped at [MaxLimit].
func SuggestLimit(peak int64, headroom float64) (int64, error) {
	limit, err := addHeadroom(big.NewInt(peak), headroom)
	if err != nil {
		return 0, err
	}
	if !limit.IsInt64() {
		return ratelimit.MaxLimit, nil
	}
	return min(limit.Int64(), ratelimit.MaxLimit), nil
}

// ValidateHeadroom returns an error unless headroom is between 0 and [MaxHeadroom].
func ValidateHeadroom(headroom float64) error {
	if headroom >= 0 && headroom <= MaxHeadroom {
		return nil
	}
	return fmt.Errorf("headroom is a fraction from 0 to %d, such as 0.2 for 20%%, not %v", MaxHeadroom, headroom)
}

// addHeadroom returns requests * (1 + headroom), rounded up. It uses exact decimal arithmetic, because in floating
// point 100 * 1.1 rounds up to 111.
func addHeadroom(requests *big.Int, headroom float64) (*big.Int, error) {
	if err := ValidateHeadroom(headroom); err != nil {
		return nil, err
	}
	factor, _ := new(big.Rat).SetString(strconv.FormatFloat(headroom, 'f', -1, 64)) // headroom is finite
	factor.Add(factor, big.NewRat(1, 1))
	return roundUp(factor.Mul(factor, new(big.Rat).SetInt(requests))), nil
}

func roundUp(r *big.Rat) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(r.Num(), r.Denom(), new(big.Int))
	return quotient.Add(quotient, big.NewInt(int64(remainder.Sign())))
}
