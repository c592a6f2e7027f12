package usage

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var daysPattern = regexp.MustCompile(`^(?i)(\d{1,5})\s*d(.*)$`)

// ParseTimeBound parses text as an RFC 3339 time, or as a duration before now. The duration can start with a number of
// days, as in "90d" or "1d12h".
func ParseTimeBound(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return at.UTC(), nil
	}
	goDuration := text
	if match := daysPattern.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // at most 5 digits
		goDuration = fmt.Sprint(24*days, "h", match[2])
	}
	if duration, err := ParseDuration(goDuration); err == nil {
		return now.Add(-duration).UTC(), nil
	}
	return time.Time{}, fmt.Errorf(`%q is neither an RFC 3339 time such as "2030-01-31T08:00:00Z" `+
		`nor a positive duration such as "24h" or "90d"`, text)
}

// ParseDuration parses text as a positive Go duration, ignoring case and whitespace.
func ParseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf(`%q is not a positive duration with a unit, such as "500ms", "30s" or "1h5m"`, text)
	}
	return duration, nil
}
