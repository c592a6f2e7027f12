package ratelimit

import (
	"flag"
	"os"
	"testing"
)

// The property tests are seeded, so that a failure repeats. -rapid.seed picks another seed.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}
