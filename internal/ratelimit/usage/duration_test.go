package usage

import (
	"testing"
	"time"
)

func TestParseTimeBound(t *testing.T) {
	for text, ago := range map[string]time.Duration{
		"24h": 24 * time.Hour, " 1H 30m ": 90 * time.Minute, "2030-01-01T13:00:00+02:00": time.Hour,
		"2030-01-01t11:00:00z": time.Hour, "90d": 90 * Day, " 1 D 12h": 36 * time.Hour,
	} {
		t.Run(text, func(t *testing.T) {
			if got, err := ParseTimeBound(text, noon); err != nil || !got.Equal(noon.Add(-ago)) {
				t.Errorf("ParseTimeBound(%q) = %v, %v, expected %v", text, got, err, noon.Add(-ago))
			}
		})
	}
	for _, text := range []string{
		"", "24", "-1h", "0s", "0d", "-1d", "1.5d", "d", "1dd", "1d-25h", "999999d",
		"2030-01-01", "2030-01-01 11:00:00",
	} {
		t.Run(text, func(t *testing.T) {
			if got, err := ParseTimeBound(text, noon); err == nil {
				t.Errorf("ParseTimeBound(%q) = %v, expected an error", text, got)
			}
		})
	}
}
