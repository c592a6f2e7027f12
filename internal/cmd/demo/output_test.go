package main

import (
	"strings"
	"testing"
)

const applyOutput = "[WARN] provider: Wrote 1 of 2 rules: id=7\nApply complete!\ncallers = [\n  \"a\",\n]\nPlan: none\n"

func TestPrintExcerpts_Present_PrintsSelectedLines(t *testing.T) {
	rewritten := matchLines(`(Wrote \d+ of \d+ rules)`)
	rewritten.template = "[WARN] $1"
	for name, testCase := range map[string]struct {
		excerpt  excerpt
		expected string
	}{
		"lines":    {matchLines(`^Apply`), "   Apply complete!\n"},
		"range":    {matchRange(`^callers`, `^]`), "   callers = [\n     \"a\",\n"},
		"from":     {matchFrom(`^]`), "   ]\n   Plan: none\n"},
		"template": {rewritten, "   [WARN] Wrote 1 of 2 rules\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var output strings.Builder
			transcript, err := printExcerpts(&output, strings.NewReader(applyOutput), []excerpt{testCase.excerpt})
			if err != nil || transcript != applyOutput {
				t.Errorf("printExcerpts() = %q, %v, expected the complete input and no error", transcript, err)
			}
			if output.String() != testCase.expected {
				t.Errorf("printExcerpts() printed %q, expected %q", &output, testCase.expected)
			}
		})
	}
}

func TestPrintExcerpts_OneMissing_ReturnsError(t *testing.T) {
	for name, missing := range map[string]excerpt{
		"lines": matchLines(`^violations = `),
		"range": matchRange(`^violations = `, `^]`),
		"from":  matchFrom(`^violations = `),
	} {
		t.Run(name, func(t *testing.T) {
			excerpts := []excerpt{matchLines(`^Apply`), missing}
			_, err := printExcerpts(&strings.Builder{}, strings.NewReader(applyOutput), excerpts)
			if err == nil || !strings.Contains(err.Error(), "^violations = ") {
				t.Errorf("printExcerpts() error = %v, expected one that names the missing pattern", err)
			}
		})
	}
}
