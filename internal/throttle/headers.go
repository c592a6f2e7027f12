package throttle

import (
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxDelay caps parsed delays, so that adding one to a time cannot overflow.
const maxDelay = 100 * 365 * 24 * time.Hour

// maxHeaderNumber caps parsed numbers, so that arithmetic on them cannot overflow.
const maxHeaderNumber = 1 << 39

var decimalPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)

// parseRoundingUp parses text as a non-negative decimal number, which some gateways send where an integer is specified.
func parseRoundingUp(text string) (number int64, ok bool) {
	if !decimalPattern.MatchString(text) {
		return 0, false
	}
	value, _ := strconv.ParseFloat(text, 64) // +Inf on overflow
	return int64(min(math.Ceil(value), maxHeaderNumber)), true
}

// Quota holds the values of the X-RateLimit headers, each of which is optional.
type Quota struct {
	Rule      string
	Limit     int64         // 0 when absent
	Remaining int64         // -1 when absent
	ResetIn   time.Duration // 0 when absent or past
}

// ParseDate returns the Date header, or ReceivedAt if it is invalid. Delays computed from it are unaffected by local
// clock skew.
func (r Response) ParseDate() time.Time {
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		return r.ReceivedAt
	}
	return date
}

// ParseRetryAfter returns the delay in the Retry-After header, rounded up to a second, or 0 if the header is absent,
// invalid or in the past.
func (r Response) ParseRetryAfter() time.Duration {
	text := strings.TrimSpace(r.Header.Get("Retry-After"))
	if seconds, ok := parseRoundingUp(text); ok {
		return time.Duration(min(seconds, int64(maxDelay/time.Second))) * time.Second
	}
	at, err := http.ParseTime(text)
	if err == nil {
		return r.durationUntil(at)
	}
	return 0
}

// ParseQuota returns the values of the X-RateLimit headers.
func (r Response) ParseQuota() Quota {
	parseInteger := func(name string, defaultValue int64) int64 {
		if n, ok := parseRoundingUp(strings.TrimSpace(r.Header.Get(name))); ok && n < maxHeaderNumber {
			return n
		}
		return defaultValue
	}
	quota := Quota{
		Rule:      r.Header.Get("X-RateLimit-Rule"),
		Limit:     parseInteger("X-RateLimit-Limit", 0),
		Remaining: parseInteger("X-RateLimit-Remaining", -1),
	}
	reset := parseInteger("X-RateLimit-Reset", 0)
	if reset > 0 {
		quota.ResetIn = r.durationUntil(time.Unix(reset, 0))
	}
	return quota
}

func (r Response) durationUntil(at time.Time) time.Duration {
	return min(max(at.Sub(r.ParseDate()), 0), maxDelay)
}

func (q Quota) isNearlyExhausted() bool {
	isReported := q.Remaining >= 0 && q.ResetIn > 0
	return isReported && q.Remaining*10 < q.Limit
}
