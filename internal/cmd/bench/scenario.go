package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

// planRepeats is the number of samples for the median time of a plan. An apply is measured once.
const planRepeats = 5

// trafficRepeats is the number of samples for a large read, which takes many seconds.
const trafficRepeats = 3

type benchConfig struct {
	mirror         *workspace.Mirror
	dir            string
	latency        time.Duration
	tableCount     int
	otherUserCount int
}

// scenario is a new instance and two root modules: one that uses the provider, and a baseline that does not. Its
// methods are no-ops once err is set.
type scenario struct {
	*benchConfig
	ctx                            context.Context
	ruleCount                      int
	instance                       *simulator.Instance
	userIDs                        []string
	providerModule, baselineModule *workspace.Workspace
	expectedError                  string
	err                            error
}

type measurement struct {
	readCount, writeCount int
	output                string
	elapsed               time.Duration
	processUsage
}

func (b *benchConfig) runScenario(ctx context.Context, ruleCount int, benchmark func(*scenario)) error {
	instance, err := simulator.Start(simulator.Options{Latency: b.latency})
	if err != nil {
		return err
	}
	defer instance.Close()
	dir, err := os.MkdirTemp(b.dir, "scenario")
	if err != nil {
		return err
	}
	sc := &scenario{
		benchConfig: b,
		ctx:         ctx,
		ruleCount:   ruleCount,
		instance:    instance,

		providerModule: b.mirror.NewWorkspace(dir+"/provider", instance.Environment()...),
		baselineModule: b.mirror.NewWorkspace(dir + "/baseline"),
	}
	for i := range b.otherUserCount {
		instance.AddUser(fmt.Sprint("person.", i))
	}
	sc.writeFile(sc.providerModule, "versions.tf", workspace.RequiredProviders)
	sc.measureCommand(sc.providerModule, "init")
	benchmark(sc)
	return sc.err
}

func (sc *scenario) writeFile(w *workspace.Workspace, name, content string) {
	if sc.err == nil {
		sc.err = w.WriteFile(name, content)
	}
}

func (sc *scenario) writeConfigs(withProvider, baseline string) {
	sc.writeFile(sc.providerModule, "main.tf", withProvider)
	sc.writeFile(sc.baselineModule, "main.tf", baseline)
}

func (sc *scenario) measureCommand(w *workspace.Workspace, subcommand string, args ...string) measurement {
	if sc.err != nil {
		return measurement{}
	}
	var output bytes.Buffer
	command := w.NewCommand(sc.ctx, subcommand, args...)
	command.Stdout, command.Stderr = &output, &output
	sc.instance.DrainTraffic()
	start := time.Now()
	if sc.err = command.Start(); sc.err != nil {
		return measurement{}
	}
	stop := watchChildren(command.Process.Pid)
	err := command.Wait()
	m := measurement{elapsed: time.Since(start), processUsage: stop(), output: output.String()}
	traffic := sc.instance.DrainTraffic()
	m.readCount = len(traffic.Filter(http.MethodGet, ""))
	m.writeCount = len(traffic.Requests) - m.readCount

	outputTail := m.output[max(len(m.output)-2000, 0):]
	switch {
	case sc.expectedError == "" && err != nil:
		sc.err = fmt.Errorf("%s %v: %w\n%s", subcommand, args, err, outputTail)
	case sc.expectedError != "" && (err == nil || !strings.Contains(m.output, sc.expectedError)):
		sc.err = fmt.Errorf("%s %v did not fail with %q:\n%s", subcommand, args, sc.expectedError, outputTail)
	}
	return m
}

// measureFailedPlan measures a plan that is expected to fail with text in its output.
func (sc *scenario) measureFailedPlan(text string) measurement {
	sc.expectedError = text
	defer func() { sc.expectedError = "" }()
	return sc.measureCommand(sc.providerModule, "plan")
}

// printRow prints m as a table row. The comparison cells are empty if baseline is zero.
func (sc *scenario) printRow(title string, m measurement, baseline time.Duration) {
	if sc.err != nil {
		return
	}
	comparison := "- | -"
	if baseline > 0 {
		comparison = fmt.Sprintf("%.2f s | %.2f", baseline.Seconds(), m.elapsed.Seconds()/baseline.Seconds())
	}
	fmt.Printf("| %s | %d | %d | %d | %.2f s | %s | %s |\n",
		title, sc.ruleCount, m.readCount, m.writeCount, m.elapsed.Seconds(), comparison, m.processUsage)
}

// compareCommand prints the result of measureMedians.
func (sc *scenario) compareCommand(title string, repeats int, subcommand string, args ...string) {
	withProvider, baseline := sc.measureMedians(repeats, subcommand, args...)
	sc.printRow(title, withProvider, baseline.elapsed)
}

// measureMedians runs subcommand alternately in both modules, repeats times each, and returns the provider module's
// median and the baseline's.
func (sc *scenario) measureMedians(repeats int, subcommand string, args ...string) (measurement, measurement) {
	var withProvider, baseline []measurement
	for range repeats {
		withProvider = append(withProvider, sc.measureCommand(sc.providerModule, subcommand, args...))
		baseline = append(baseline, sc.measureCommand(sc.baselineModule, subcommand, args...))
	}
	return selectMedian(withProvider), selectMedian(baseline)
}

func (sc *scenario) comparePlan(title string, args ...string) {
	sc.compareCommand(title, planRepeats, "plan", args...)
}

func (sc *scenario) compareApply(title string) { sc.compareCommand(title, 1, "apply", "-auto-approve") }

func selectMedian(runs []measurement) measurement {
	slices.SortFunc(runs, func(a, b measurement) int { return cmp.Compare(a.elapsed, b.elapsed) })
	return runs[len(runs)/2]
}

// compareWithNoLatency prints the median of run with the configured latency, using zero latency as the baseline.
func (sc *scenario) compareWithNoLatency(title string, run func() measurement) {
	var withLatency, withoutLatency []measurement
	for range trafficRepeats {
		sc.instance.SetLatency(0)
		withoutLatency = append(withoutLatency, run())
		sc.instance.SetLatency(sc.latency)
		withLatency = append(withLatency, run())
	}
	sc.printRow(title, selectMedian(withLatency), selectMedian(withoutLatency).elapsed)
}

func (sc *scenario) measurePlan() measurement { return sc.measureCommand(sc.providerModule, "plan") }
