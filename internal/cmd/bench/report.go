package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

// generateReportHistory returns an encoded history of callerCount copies of the sample's callers, which have limits,
// violations and trends.
func generateReportHistory(callerCount int) (string, error) {
	recorded := samplehistory.Generate()
	samples := analysis.Select(recorded, analysis.Filter{}).Callers
	recorded.Demand = usage.Demand{}
	for i := range callerCount {
		sample := samples[i%len(samples)]
		user := sample.UserDemand
		user.User = ratelimit.Principal{ID: fmt.Sprintf("%032x", i), Name: fmt.Sprint(user.User.Name, ".", i)}
		recorded.Demand.Put(sample.Endpoint, user)
	}
	return history.Encode(recorded)
}

// benchmarkReport measures the report subcommand of the built binary, from its start to its exit.
func benchmarkReport(sc *scenario) {
	const callerCount = 10_000
	text, err := generateReportHistory(callerCount)
	var runs []measurement
	for i := 0; i < planRepeats && err == nil; i++ {
		var page bytes.Buffer
		command := exec.CommandContext(sc.ctx, sc.mirror.BinaryPath, "report")
		command.Stdin, command.Stdout, command.Stderr = strings.NewReader(text), &page, os.Stderr
		start, stop := time.Now(), watchChildren(os.Getpid())
		err = command.Run()
		runs = append(runs, measurement{elapsed: time.Since(start), processUsage: stop(), output: page.String()})
	}
	if err != nil {
		sc.err = fmt.Errorf("report: %w", err)
		return
	}
	m := selectMedian(runs)
	sc.printRow(fmt.Sprintf("The HTML report of %d callers, %.2f MB", callerCount, float64(len(m.output))/1e6), m, 0)
}
