package textfmt

import (
	"strconv"
	"testing"
)

func TestPluralize(t *testing.T) {
	for count, expected := range map[int]string{0: "0 rules", 1: "1 rule", 2: "2 rules"} {
		t.Run(expected, func(t *testing.T) {
			if actual := Pluralize(count, "rule"); actual != expected {
				t.Errorf("Pluralize(%d) = %q, expected %q", count, actual, expected)
			}
		})
	}
}

func TestFormatList(t *testing.T) {
	for name, test := range map[string]struct {
		items                        []int
		maxItems                     int
		expectedList, expectedInline string
	}{
		"empty":              {nil, 2, "", ""},
		"exactly maxItems":   {[]int{1, 2}, 2, "  - 1\n  - 2", "1, 2"},
		"truncated":          {[]int{1, 2, 3, 4, 5}, 2, "  - 1\n  - 2\n  - and 3 more", "1, 2, and 3 more"},
		"truncated to first": {[]int{1, 2}, 1, "  - 1\n  - and 1 more", "1 and 1 more"},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := FormatList(test.items, test.maxItems, strconv.Itoa); actual != test.expectedList {
				t.Errorf("FormatList() = %q, expected %q", actual, test.expectedList)
			}
			if actual := FormatInlineList(test.items, test.maxItems, strconv.Itoa); actual != test.expectedInline {
				t.Errorf("FormatInlineList() = %q, expected %q", actual, test.expectedInline)
			}
		})
	}
}
