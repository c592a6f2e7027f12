// Command bench measures the built provider under a Terraform CLI against the simulator, and prints a Markdown
// table. The baseline for a policy's first apply is the lower bound that latency and max_concurrent_requests impose.
// For a large read it is the same read with zero latency, and otherwise it is Terraform with the same number of
// terraform_data resources.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	b := &benchConfig{}
	flag.DurationVar(&b.latency, "latency", 150*time.Millisecond, "the delay before each response")
	flag.IntVar(&b.tableCount, "tables", 5, "the number of tables that the rule resources use")
	flag.IntVar(&b.otherUserCount, "other-users", 20_000, "the number of users that no rule refers to")
	only := flag.String("only", "", "a regular expression that selects benchmarks from: "+formatBenchmarkNames())
	flag.Parse()
	filter, err := regexp.Compile(*only)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "servicenow-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir) //nolint:errcheck // a leftover temporary directory is harmless
	cli, err := toolchain.FindCLI(ctx, toolchain.AllFeaturesVersion)
	if err != nil {
		return err
	}
	if b.mirror, err = workspace.BuildMirror(ctx, b.dir, cli); err != nil {
		return err
	}

	fmt.Printf("%s, %d cores, %s per request\n\n", cli, runtime.NumCPU(), b.latency)
	fmt.Println("| Work | Rules | Reads | Writes | Time | Baseline | Ratio | Provider CPU | Provider memory |")
	fmt.Println("| --- | --: | --: | --: | --: | --: | --: | --: | --: |")
	for _, benchmark := range listBenchmarks() {
		if filter.MatchString(benchmark.name) {
			if err := b.runScenario(ctx, benchmark.ruleCount, benchmark.run); err != nil {
				return err
			}
		}
	}
	return nil
}

// benchmark is a set of measurements that share one instance.
type benchmark struct {
	name      string
	ruleCount int
	run       func(*scenario)
}

func listBenchmarks() []benchmark {
	var benchmarks []benchmark
	for _, ruleCount := range []int{10, 1000, 10_000} {
		for _, fixture := range listPolicyFixtures(ruleCount) {
			benchmarks = append(
				benchmarks,
				benchmark{fmt.Sprintf("policy-%s-%d", fixture.name, ruleCount), ruleCount, fixture.benchmarkLifecycle},
			)
		}
	}
	return append(append(benchmarks, listCollectionBenchmarks()...),
		benchmark{"user-policies-1000", 1000, benchmarkUserPolicies},
		benchmark{"user-policies-10000", 10_000, benchmarkUserPolicies},
		benchmark{"overrides", 1000, benchmarkOverrides},
		benchmark{"gate", 1000, benchmarkGate},
		benchmark{"history-10000", 1000, newHistoryBenchmark(10_000, 5, true)},
		benchmark{"history-100000", 1000, newHistoryBenchmark(100_000, 500, true)},
		benchmark{"history-1000000", 1000, newHistoryBenchmark(1_000_000, 5, false)},
		benchmark{"recording", 1000, benchmarkRecording},
		benchmark{"onboarding", 1000, benchmarkAddUser},
		benchmark{"report", 0, benchmarkReport},
		benchmark{"review", 20_000, benchmarkReview},
		benchmark{"callers", 1000, benchmarkCallers},
		benchmark{"counts", 100, benchmarkCounts},
		benchmark{"violations", 1000, benchmarkViolations},
		benchmark{"rules-10", 10, benchmarkRuleLifecycle},
		benchmark{"rules-1000", 1000, benchmarkRuleLifecycle},
		benchmark{"rules-10000", 10_000, benchmarkSeededPlan},
		benchmark{"reads-10", 10, benchmarkDataSources},
		benchmark{"reads-1000", 1000, benchmarkDataSources},
	)
}

func formatBenchmarkNames() string {
	var names []string
	for _, benchmark := range listBenchmarks() {
		names = append(names, benchmark.name)
	}
	return strings.Join(names, ", ")
}
