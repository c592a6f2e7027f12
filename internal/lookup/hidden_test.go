package lookup

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestHiddenRowFinder_RandomHiddenRows_FindsExactlyTheirValues(t *testing.T) {
	const valueCount = 60
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, random := fixture.New(t, simulator.Quirks{}), rand.New(rand.NewPCG(seed, 0))
			var values []string
			expected, hiddenIDs := map[string]bool{}, map[string]bool{}
			for i := range valueCount {
				values = append(values, fmt.Sprintf("%c_%02d", 'a'+random.IntN(3), i))
				f.AddRow("incident", simulator.Row{"short_description": values[i]})
			}
			for range seed {
				value := values[random.IntN(valueCount)]
				expected[value], hiddenIDs[f.AddRow("incident", simulator.Row{"short_description": value})] = true, true
			}
			f.HideRows("incident", func(row simulator.Row) bool { return hiddenIDs[row.ID()] })
			slices.Sort(values)

			finder := NewHiddenRowFinder(NewSource(f.NewClient()), "incident", "short_description")
			actual, err := finder.Find(t.Context(), values, values, len(f.ListRows("incident", nil)))
			maps.DeleteFunc(actual, func(_ string, isHidden bool) bool { return !isHidden })
			if err != nil || !maps.Equal(actual, expected) {
				t.Errorf("Find() = %v, %v, expected %v", actual, err, expected)
			}
		})
	}
}
