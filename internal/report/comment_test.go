package report

import (
	"bytes"
	"flag"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	goldmarkhtml "github.com/yuin/goldmark/v2/renderer/html"
	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

const incidentEndpoint = "GET /now/v2/table/incident"

var updateComments = flag.Bool("update-comments", false, "rewrite the expected comments in testdata/comments")

func formatLines(maxBytes int, lines ...ReviewLine) string {
	return FormatComment([]ReviewFile{{Name: "review.jsonl", Lines: lines}}, maxBytes)
}

// newLine returns a policy's line with verdict and changes.
func newLine(verdict review.Outcome, changes ...LimitChange) ReviewLine {
	return ReviewLine{
		Endpoints: []string{incidentEndpoint}, Verdict: verdict, Instance: "acme.example", Changes: changes,
		Resource: "servicenow_rate_limit_policy", Action: Update,
	}
}

func newChange(audience string, oldLimit, newLimit int64) LimitChange {
	return LimitChange{Endpoint: incidentEndpoint, Audience: audience, OldLimit: &oldLimit, NewLimit: &newLimit}
}

// newThrottlingLine returns a line that reduces the limit of role, throttles throttledCount users, and lists users.
func newThrottlingLine(verdict review.Outcome, role string, throttledCount int, users ...string) ReviewLine {
	line := newLine(verdict, newChange("role:"+role, 100, 10))
	line.ThrottledCount = throttledCount
	for _, user := range users {
		line.Callers = append(line.Callers, Caller{
			User: user, Endpoint: incidentEndpoint, Peak: 50, NewLimit: new(int64(10)), IsThrottled: true,
		})
	}
	return line
}

func assertCommentContains(t *testing.T, comment string, expected ...string) {
	t.Helper()
	for _, part := range expected {
		if !strings.Contains(comment, part) {
			t.Errorf("FormatComment() = %s\nexpected it to contain %q", comment, part)
		}
	}
}

func TestFormatComment_ReviewFile_MatchesExpectedMarkdown(t *testing.T) {
	paths, _ := filepath.Glob("testdata/comments/*.jsonl")
	if len(paths) == 0 {
		t.Fatal("testdata/comments has no review file")
	}
	for _, path := range paths {
		name := strings.TrimSuffix(path, ".jsonl")
		t.Run(filepath.Base(name), func(t *testing.T) {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			lines, err := ParseReviewLines(content)
			if err != nil {
				t.Fatal(err)
			}
			actual := formatLines(DefaultCommentBytes, lines...)
			if *updateComments {
				if err := os.WriteFile(name+".md", []byte(actual), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if expected, err := os.ReadFile(name + ".md"); err != nil || actual != string(expected) {
				t.Errorf("FormatComment() = %s\nexpected %s\nerror %v", actual, expected, err)
			}

			// terraform apply plans twice, and resources are planned in any order.
			repeated := slices.Concat(lines, lines)
			slices.Reverse(repeated)
			if again := formatLines(DefaultCommentBytes, repeated...); again != actual {
				t.Errorf("FormatComment(repeated and reversed lines) = %s\nexpected %s", again, actual)
			}
		})
	}
}

func TestFormatComment_TwoVerdicts_WorseIsOnFirstLine(t *testing.T) {
	ascending := []review.Outcome{
		review.NoReduction,
		review.Passed,
		review.NotEvaluated,
		review.Accepted,
		review.Failed,
	}
	words := []string{"No limit is reduced", "Check passed", "Not checked", "Throttling accepted", "Check failed"}
	for i, first := range ascending {
		for j, second := range ascending {
			for _, instance := range []string{"acme.example", "other.example"} {
				other := newLine(second)
				other.Instance = instance
				firstLine, _, _ := strings.Cut(formatLines(DefaultCommentBytes, newLine(first), other), "\n")
				assertCommentContains(t, firstLine, words[max(i, j)])
			}
		}
	}
}

func TestFormatComment_ThrottledUsers_AreCountedOnce(t *testing.T) {
	for name, test := range map[string]struct {
		lines    []ReviewLine
		expected string
	}{
		"one user in two resources": {
			[]ReviewLine{
				newThrottlingLine(review.Accepted, "a", 1, "ann"),
				newThrottlingLine(review.Accepted, "b", 2, "ann", "bob"),
			},
			"2 rate limits changed, 2 callers throttled",
		},
		"omitted users in a repeated line": {
			slices.Repeat([]ReviewLine{newThrottlingLine(review.Failed, "a", 900, "ann")}, 2),
			"1 rate limit would be changed, 900 callers would be throttled",
		},
		"omitted users in two resources": {
			[]ReviewLine{
				newThrottlingLine(review.Accepted, "a", 900, "ann"), newThrottlingLine(review.Accepted, "b", 1, "bob"),
			},
			"at least 900 callers throttled",
		},
		"unknown values": {
			[]ReviewLine{newLine(review.NotEvaluated)},
			"unknown number of rate limits changed, unknown number of callers throttled",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertCommentContains(t, formatLines(DefaultCommentBytes, test.lines...), test.expected)
		})
	}
}

func TestFormatComment_UnobservedEndpoint_ReportsWhetherItHasCounts(t *testing.T) {
	line := newThrottlingLine(review.Accepted, "itil", 1, "ann")
	line.UnobservedEndpoints = []string{incidentEndpoint, "GET /a"}
	assertCommentContains(t, formatLines(DefaultCommentBytes, line), "`GET /a` — not checked: nothing has counted",
		"incident` — not checked: this endpoint has not been observed for a full hour")
}

func TestLimitChange_FormatEffect(t *testing.T) {
	const unlimited = 2147483647
	for _, test := range []struct {
		oldLimit, newLimit int64
		expected           string
	}{
		{500, 5000, "**10× higher**"}, {1, 1_000_000, "**1,000,000× higher**"}, {5000, 300, "**16.7× lower**"},
		{100, 104, "4% higher"}, {1000, 900, "10% lower"}, {100_000, 100_001, "under 0.1% higher"},
		{5, unlimited, "**now unlimited**"}, {unlimited, 5, "**now limited**"},
		{0, 5, "**higher**"}, {5, 5, "same limit"},
	} {
		t.Run(fmt.Sprint(test.oldLimit, " to ", test.newLimit), func(t *testing.T) {
			if actual := newChange("all_users", test.oldLimit, test.newLimit).formatEffect(); actual != test.expected {
				t.Errorf("formatEffect() = %q, expected %q", actual, test.expected)
			}
		})
	}
}

func TestFormatComment_TooLong_KeepsMostImportantRows(t *testing.T) {
	line := newThrottlingLine(review.Failed, "itil", 1, "svc_hr")
	for i := range 10_000 {
		line.Changes = append(line.Changes, newChange(fmt.Sprint("user:u", i), 100, int64(101+i)),
			LimitChange{Endpoint: incidentEndpoint, Audience: fmt.Sprint("user:v", i), OldLimit: new(int64(5))})
	}
	drift := newChange("user:svc_bot", 50, 51)
	drift.IsDrift = true
	line.Changes = append(line.Changes, drift)

	comment := formatLines(DefaultCommentBytes, line)
	if len(comment) > DefaultCommentBytes || len(comment) < DefaultCommentBytes-200 {
		t.Errorf("len(FormatComment()) = %d, expected just below %d", len(comment), DefaultCommentBytes)
	}
	shownCount := strings.Count(comment, "\n| User ") + strings.Count(comment, "\n| Role ")
	assertCommentContains(t, comment, "20,002 rate limits", "`svc_hr`", "`svc_bot`", "`itil`", "`u9999`", "`v0`",
		"omits "+formatInteger(len(line.Changes)-shownCount)+" rows")
}

// newLineWithNames returns a line that has every section, with a result of getName in each field of text.
func newLineWithNames(getName func() string) ReviewLine {
	limit := new(int64(5))
	line := ReviewLine{
		Verdict:             review.Failed,
		Instance:            "a" + getName(),
		Resource:            "r",
		UnobservedEndpoints: []string{getName()},
		Evidence:            "e" + getName(),
		Errors:              []string{getName()},
		Warnings:            []string{"The rule " + getName() + " is new"},
		Blocks:              []Block{{User: getName(), Endpoint: getName()}},
		Callers: []Caller{
			{User: getName(), Endpoint: getName(), NewLimit: limit, IsThrottled: true},
			{User: getName(), Endpoint: getName(), NewLimit: limit},
		},
		Changes: []LimitChange{
			{Endpoint: "a" + getName(), Audience: "role:" + getName(), OldLimit: limit, IsDrift: true},
		},
	}
	audience := "user:" + getName()
	for i := range maxInlineNames + 1 {
		endpoint := fmt.Sprintf("GET /%d%s", i, getName())
		line.Changes = append(line.Changes, LimitChange{Endpoint: endpoint, Audience: audience, NewLimit: limit})
	}
	return line
}

// markupName generates text from fragments that have a meaning in Markdown, in HTML or to a forge.
var markupName = rapid.Custom(func(t *rapid.T) string {
	fragment := rapid.OneOf(rapid.SampledFrom([]string{
		"`", "``", "|", `\`, `\|`, "\n", "\r", "\n\n# ", " ", "\t", `"`, "*", "__", "~~", "@ann", "#12", "GH-1", ":x:",
		"[a](b)", "![a](b)", "<b>", "</code>", "</details>", "<!--", "&lt;", "www.example.com", "https://example.com",
		"ann@example.com", "\u202e", "\u2028", "\x00", "\xff", "1.", "-", "$a$", "[^1]", "GET /", "word", "(", ".",
	}), rapid.StringN(0, 3, -1))
	return strings.Join(rapid.SliceOfN(fragment, 0, 6).Draw(t, "fragments"), "")
})

var (
	codeElementPattern = regexp.MustCompile(`<code>[^<]*</code>`)
	tagPattern         = regexp.MustCompile(`<[^>]*>`)
	// forgeSyntaxPattern matches the characters of a mention, a reference, an emoji, a formula or a URL.
	forgeSyntaxPattern = regexp.MustCompile(`[@#$/\\` + "`" + `]|:\w+:|GH-\d`)
)

// renderHTML renders markdown as GitHub Flavored Markdown, with raw HTML allowed.
func renderHTML(t *rapid.T, markdown string) string {
	var rendered bytes.Buffer
	source := []byte(markdown)
	document := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(source)
	renderer := goldmarkhtml.New(goldmarkhtml.WithExtensions(extension.NewGFMHTMLRenderer()),
		goldmarkhtml.WithUnsafe())
	if err := renderer.Render(&rendered, source, document); err != nil {
		t.Fatal(err)
	}
	return rendered.String()
}

func TestFormatComment_AnyName_StaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		renderWithoutCode := func(getName func() string) string {
			rendered := renderHTML(t, formatLines(DefaultCommentBytes, newLineWithNames(getName)))
			return codeElementPattern.ReplaceAllString(rendered, "")
		}
		actual := renderWithoutCode(func() string { return markupName.Draw(t, "name") })
		expected := renderWithoutCode(func() string { return "name" })
		if !slices.Equal(tagPattern.FindAllString(actual, -1), tagPattern.FindAllString(expected, -1)) {
			t.Fatalf("rendered comment = %s\nexpected the elements of %s", actual, expected)
		}
		text := html.UnescapeString(tagPattern.ReplaceAllString(actual, ""))
		if match := forgeSyntaxPattern.FindString(text); match != "" {
			t.Fatalf("rendered comment has %q outside a code element: %s", match, actual)
		}
	})
}

func TestFormatTableRow_PrintableName_RendersUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z]([a-zé@<>&*_|#\[\] ]|\\[a-z])*`).Draw(t, "name")
		rendered := renderHTML(t, formatTableHeader("Name")+formatTableRow(formatCode(name)))
		actual := html.UnescapeString(tagPattern.ReplaceAllString(codeElementPattern.FindString(rendered), ""))
		if actual != truncateText(name, maxNameLength) {
			t.Fatalf("rendered name = %q, expected %q", actual, name)
		}
	})
}

func TestFormatComment_AnyMaxBytes_FitsAndCountsOmittedRows(t *testing.T) {
	omissionPattern := regexp.MustCompile(`this comment omits (\d+) row`)
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) ReviewLine {
			name := strings.Repeat(markupName.Draw(t, "name"), rapid.IntRange(1, 100).Draw(t, "repeat count"))
			line := newLineWithNames(func() string { return name })
			line.Verdict = rapid.SampledFrom([]review.Outcome{review.Failed, review.Accepted}).Draw(t, "verdict")
			line.Action, line.ThrottledCount = Delete, rapid.IntRange(1, 1<<30).Draw(t, "throttled count")
			line.Changes = append(line.Changes, newChange("all_users", 1, 1<<30), newChange("role:a", 1, 2))
			return line
		}), 1, 3).Draw(t, "lines")
		maxBytes := rapid.IntRange(MinCommentBytes, 10_000).Draw(t, "maxBytes")

		complete, actual := formatLines(1<<30, lines...), formatLines(maxBytes, lines...)
		if len(actual) > maxBytes || (len(complete) <= maxBytes && actual != complete) {
			t.Fatalf("FormatComment(%d) has %d of %d bytes:\n%s", maxBytes, len(actual), len(complete), actual)
		}
		countRows := func(comment string) int {
			tableRowCount := strings.Count(comment, "\n| ") - 2*strings.Count(comment, "\n| :--")
			return tableRowCount + strings.Count(comment, "\n- ") + strings.Count(comment, "\n#### ")
		}
		omittedCount := 0
		if match := omissionPattern.FindStringSubmatch(actual); match != nil {
			omittedCount, _ = strconv.Atoi(match[1])
		}
		if expected := countRows(complete) - countRows(actual); omittedCount != expected {
			t.Fatalf("omitted row count = %d, expected %d:\n%s", omittedCount, expected, actual)
		}
	})
}
