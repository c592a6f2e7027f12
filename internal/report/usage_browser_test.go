//go:build browser

package report

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

// harnessPage loads /report in a frame of the given width, and replaces its own text with the layout problems that it
// finds. The report cannot inspect itself, because its content security policy forbids scripts.
const harnessPage = `<!DOCTYPE html><link rel="icon" href="data:,"><pre></pre>
<script>
function inspect(frame) {
  const page = frame.contentDocument, problems = [];
  if (page.documentElement.scrollWidth > frame.clientWidth) problems.push("the page scrolls horizontally");
  if (!page.querySelector("article .chart")) problems.push("the page has no chart");
  for (const chart of page.querySelectorAll("article .chart")) {
    const card = chart.closest("article"), bounds = card.getBoundingClientRect();
    if (!chart.querySelector(".bars")?.getBBox().height) problems.push(card.id + " has no bars");
    for (const text of chart.querySelectorAll("text")) {
      const {left, right} = text.getBoundingClientRect();
      if (left < bounds.left || right > bounds.right) problems.push(card.id + " overflows: " + text.textContent);
    }
  }
  document.querySelector("pre").textContent = ["inspected", ...problems].join("\n");
}
</script>
<iframe src="/report" width="%d" height="800" onload="inspect(this)"></iframe>`

var (
	inspectionPattern = regexp.MustCompile(`(?s)<pre>inspected(.*)</pre>`)
	consolePattern    = regexp.MustCompile(`:CONSOLE\b.*`)
)

// listBrowserProblems loads page in headless Chromium at width pixels, and returns its console messages, requests and
// layout problems. A request that the content security policy blocks is a console message.
func listBrowserProblems(t *testing.T, page string, width int) []string {
	t.Helper()
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v. Install Chromium, or set CHROMIUM to the path of Chromium or Chrome.", err)
	}
	var (
		mu       sync.Mutex
		problems []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			_, _ = fmt.Fprintf(w, harnessPage, width)
		case "/report":
			_, _ = io.WriteString(w, page)
		default:
			mu.Lock()
			defer mu.Unlock()
			problems = append(problems, "request for "+r.URL.Path)
		}
	}))
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-logging=stderr", "--dump-dom",
	}
	if os.Geteuid() == 0 { // Chromium's sandbox does not run as root
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, chromium, append(args, server.URL)...)
	command.Stderr = &stderr
	dom, err := command.Output()
	inspection := inspectionPattern.FindSubmatch(dom)
	if err != nil || inspection == nil {
		t.Fatalf("Chromium did not inspect the page: error = %v\n%s\n%s", err, dom, &stderr)
	}
	mu.Lock()
	defer mu.Unlock()
	layoutProblems := strings.Split(string(inspection[1]), "\n")[1:]
	return slices.Concat(problems, consolePattern.FindAllString(stderr.String(), -1), layoutProblems)
}

func TestBrowser_UsageHTML_HasNoErrorOrRequest(t *testing.T) {
	history := samplehistory.Generate()
	history.Demand.Merge(newSingleCallerHistory(`<img src="/name">` + strings.Repeat("W", 300)).Demand)
	page := renderUsageHTML(t, history)
	for name, width := range map[string]int{"phone": 320, "desktop": 1280} {
		t.Run(name, func(t *testing.T) {
			if problems := listBrowserProblems(t, page, width); len(problems) > 0 {
				t.Errorf("problems at %d pixels, expected none:\n%s", width, strings.Join(problems, "\n"))
			}
		})
	}
}

func TestBrowser_DefectivePage_ReportsEachProblem(t *testing.T) {
	const page = `<!DOCTYPE html><meta http-equiv="Content-Security-Policy" content="style-src 'none'">
		<link rel="stylesheet" href="/blocked"><img src="/allowed"><svg width="5000"><path d="M0 NaN"/></svg>`
	problems := strings.Join(listBrowserProblems(t, page, 320), "\n")
	for _, expected := range []string{
		"request for /allowed", "/blocked", "attribute d", "scrolls horizontally", "has no chart",
	} {
		if !strings.Contains(problems, expected) {
			t.Errorf("problems = %q, expected %q", problems, expected)
		}
	}
}
