package servicenow

import (
	"flag"
	"net/url"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestIn_UnsafeValue_Fails(t *testing.T) {
	for _, value := range []string{"a^b", "javascript:gs.log(1)", " JavaScript :x", "a,javascript:x", "a\nb", "a\x00"} {
		t.Run(value, func(t *testing.T) {
			if query := In("a", "b").And(In("name", "fine", value)); query.err == nil {
				t.Errorf("In(%q) = %q, expected an error", value, query.text)
			}
		})
	}
}

func TestIn_ValueWithComma_UsesEquality(t *testing.T) {
	if actual, expected := In("name", "a", "Doe, J", "b").text, "name=Doe, J^ORnameINa,b"; actual != expected {
		t.Errorf("In() = %q, expected %q", actual, expected)
	}
}

func TestChunkValues_PreservesValuesWithinLengthLimit(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("ab, é限")), 1, 40, -1), 0, 300).Draw(t, "values")
		chunks := ChunkValues(values)
		for _, chunk := range chunks {
			if length := len(url.QueryEscape(In("user_name", chunk...).text)); length > maxChunkBytes+20 {
				t.Fatalf("encoded query length = %d, expected about %d at most", length, maxChunkBytes)
			}
		}
		if !slices.Equal(slices.Concat(chunks...), values) {
			t.Fatalf("ChunkValues() = %q, expected a partition of %q", chunks, values)
		}
	})
}
