package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

const maxReviewTime = time.Second

// benchmarkReview measures the review subcommand on a file with one distinct change for each of the scenario's rules.
func benchmarkReview(sc *scenario) {
	for _, layout := range []struct {
		title          string
		changesPerLine int
	}{{"policies", 1000}, {"rule resources", 1}} {
		var content []byte
		for first := 0; first < sc.ruleCount && sc.err == nil; first += layout.changesPerLine {
			var encoded []byte
			encoded, sc.err = newReviewLine(first, layout.changesPerLine).Encode()
			content = append(content, encoded...)
		}
		sc.writeFile(sc.providerModule, "review.jsonl", string(content))

		var runs []measurement
		for range planRepeats {
			runs = append(runs, sc.measureReview())
		}
		m := selectMedian(runs)
		sc.printRow(fmt.Sprintf("`review` of %s, %s", layout.title,
			formatTarget("under "+maxReviewTime.String(), m.elapsed < maxReviewTime)), m, 0)
	}
}

// newReviewLine returns a line with changeCount increases, numbered from first.
func newReviewLine(first, changeCount int) report.ReviewLine {
	line := report.ReviewLine{Verdict: review.NoReduction, Instance: "acme.service-now.com", Resource: "resource"}
	for i := first; i < first+changeCount; i++ {
		endpoint := fmt.Sprint("GET /now/v2/table/u_table_", i%250)
		line.Endpoints = append(line.Endpoints, endpoint)
		line.Changes = append(line.Changes, report.LimitChange{
			Endpoint: endpoint,
			Audience: fmt.Sprint("user:svc_", i),
			OldLimit: new(int64(100)),
			NewLimit: new(int64(101 + i)),
		})
	}
	return line
}

func (sc *scenario) measureReview() measurement {
	if sc.err != nil {
		return measurement{}
	}
	command := exec.CommandContext(sc.ctx, sc.mirror.BinaryPath, "review", "review.jsonl")
	command.Dir = sc.providerModule.Dir
	start := time.Now()
	output, err := command.CombinedOutput()
	if err != nil {
		sc.err = fmt.Errorf("review: %w\n%.2000s", err, output)
	} else if !strings.Contains(string(output), "svc_") {
		sc.err = fmt.Errorf("review listed no change:\n%.2000s", output)
	}
	return measurement{elapsed: time.Since(start)}
}

// formatTarget returns the part of a row's title that states whether the measurement meets target.
func formatTarget(target string, isMet bool) string {
	if isMet {
		return "target met: " + target
	}
	return "**target missed: " + target + "**"
}
