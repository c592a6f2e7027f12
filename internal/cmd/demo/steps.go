package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

type demo struct {
	instance                                                          *simulator.Instance
	clock                                                             *offsetClock
	policyWorkspace, reportWorkspace, historyWorkspace, teamWorkspace *workspace.Workspace
	binaryPath                                                        string
	// acceptThrottlingLine is the accept_throttling argument that the gate's error suggests.
	acceptThrottlingLine string
}

type step struct {
	title string
	run   func(context.Context) error
}

func (d *demo) listSteps() []step {
	return []step{
		{"Apply a policy: three limits on each of two endpoints (examples/incident-policy)", d.applyPolicy},
		{"Send requests until a limit is exceeded", d.sendTraffic},
		{"List the callers with violations (examples/incident)", d.printCallers},
		{"Reduce svc_monitoring from 500 to 120: the plan fails", d.planReduction},
		{"Add the suggested accept_throttling to the policy, and apply", d.acceptReduction},
		{"Add a rule outside Terraform: the plan detects the drift, and the apply reverts it", d.revertDrift},
		{
			"A second team onboards an integration, with no change to the policy (examples/onboarding)",
			d.onboardIntegration,
		},
		{"Throttle Terraform itself to two updates an hour, and increase two limits", d.applyThrottled},
		{"Plan again", d.planUnchanged},
		{"Record a history (examples/history) for eight days, in which a weekly job runs once", d.recordHistory},
		{
			"Reduce all_users from 150 to 120: the job's counts have expired, so only the history fails the plan",
			d.planReductionAfterPurge,
		},
		{"Write a usage report of the history", d.writeUsageReport},
	}
}

func (d *demo) applyAndPrint(ctx context.Context, excerpts ...excerpt) error {
	_, err := successfulApply.runAndPrint(ctx, d.policyWorkspace, append(excerpts, matchLines(`Apply complete`))...)
	return err
}

func (d *demo) applyPolicy(ctx context.Context) error {
	if err := initExample(ctx, d.policyWorkspace, "examples/incident-policy"); err != nil {
		return err
	}
	err := d.applyAndPrint(ctx, matchLines(`Creation complete`))
	fmt.Printf("\n   Rules on the instance: %d\n", len(d.instance.ListManagedRules()))
	return err
}

func (d *demo) sendTraffic(ctx context.Context) error {
	d.clock.advanceToNextHour(time.Minute)
	for _, caller := range []struct {
		user, limitDescription string
		requests               int
	}{
		{"svc_monitoring", "user limit, 500 an hour", 300},
		{"abel.tuter", "role itil, 200 an hour", 150},
		{"svc_reporting", "all users, 100 an hour", 112},
	} {
		violationCount, err := d.instance.SendRequests(
			ctx,
			caller.user,
			http.MethodGet,
			"/api/now/v2/table/incident",
			caller.requests,
		)
		if err != nil {
			return err
		}
		fmt.Printf(
			"   %-14s sent %d requests, %2d rejected with 429  (%s)\n",
			caller.user,
			caller.requests,
			violationCount,
			caller.limitDescription,
		)
	}
	return nil
}

func (d *demo) printCallers(ctx context.Context) error {
	if err := initExample(ctx, d.reportWorkspace, "examples/incident"); err != nil {
		return err
	}
	_, err := successfulApply.runAndPrint(
		ctx,
		d.reportWorkspace,
		matchFrom(`^callers = `),
		matchLines(`^  "svc_reporting on .* 12 `),
	)
	return err
}

func (d *demo) planReduction(ctx context.Context) error {
	if err := d.editConfig("svc_monitoring = 500", "svc_monitoring = 120"); err != nil {
		return err
	}
	output, err := failedPlan.runAndPrint(
		ctx,
		d.policyWorkspace,
		matchFrom(`^Error:`),
		matchLines(`accept_throttling = `),
	)
	d.acceptThrottlingLine = regexp.MustCompile(`accept_throttling = .*`).FindString(output)
	return err
}

func (d *demo) acceptReduction(ctx context.Context) error {
	if err := d.editConfig("\n}", "\n\n  "+d.acceptThrottlingLine+"\n}"); err != nil {
		return err
	}
	return d.applyAndPrint(ctx, matchLines(`^Warning: .* will throttle`))
}

func (d *demo) revertDrift(ctx context.Context) error {
	user := d.instance.FindID(simulator.UsersTable, "import.bot")
	d.instance.AddRule(simulator.Row{"name": "Temporary fix", "requests": "9000", "type": "User", "user": user})
	err := d.applyAndPrint(ctx, matchRange(`^  # servicenow`, `^Plan:`))
	if err == nil && d.instance.FindID(simulator.RulesTable, "Temporary fix") != "" {
		return errors.New(`the apply did not delete the rule "Temporary fix"`)
	}
	return err
}

func (d *demo) onboardIntegration(ctx context.Context) error {
	d.instance.AddUser("svc_hr_feed")
	if err := initExample(ctx, d.teamWorkspace, "examples/onboarding"); err != nil {
		return err
	}
	_, err := successfulApply.runAndPrint(
		ctx,
		d.teamWorkspace,
		matchRange(`^  # servicenow`, `^Plan:`),
		matchLines(`Apply complete`),
	)
	if err != nil {
		return err
	}
	fmt.Print("\n   The first team's plan:\n\n")
	_, err = emptyPlan.runAndPrint(ctx, d.policyWorkspace, matchLines(`No changes`))
	return err
}

func (d *demo) applyThrottled(ctx context.Context) error {
	d.instance.AddRule(simulator.Row{
		"name":         "Slow down Terraform",
		"api_resource": "PATCH /now/v2/table/{tableName}/{sys_id}",
		"table":        simulator.RulesTable,
		"requests":     "2",
		"type":         "User",
		"user":         d.instance.FindID(simulator.UsersTable, simulator.ServiceAccount),
	})
	if err := d.editConfig("all_users = 100", "all_users = 150", "itil = 200", "itil = 300"); err != nil {
		return err
	}
	d.clock.advanceToNextHour(0)
	d.clock.advanceToNextHour(-5 * time.Second) // the quota resets in 5 seconds
	d.policyWorkspace.Env = append(d.policyWorkspace.Env, "TF_LOG_PROVIDER=WARN")
	defer func() { d.policyWorkspace.Env = d.policyWorkspace.Env[:len(d.policyWorkspace.Env)-1] }()

	progress, wait := matchLines(
		`\[WARN\].*?: (Wrote \d+ of \d+ rules)`,
	), matchLines(
		`\[WARN\].*?: (Waiting \S+ the quota)`,
	)
	progress.template, wait.template = "[WARN] $1", "[WARN] $1 is exhausted"
	return d.applyAndPrint(ctx, progress, wait)
}

func (d *demo) planUnchanged(ctx context.Context) error {
	d.instance.DrainTraffic()
	_, err := emptyPlan.runAndPrint(ctx, d.policyWorkspace, matchLines(`No changes`))
	fmt.Printf("\n   Requests for that plan: %d\n", len(d.instance.DrainTraffic().Requests))
	return err
}

func initExample(ctx context.Context, w *workspace.Workspace, example string) error {
	if err := w.CopyModule(example); err != nil {
		return err
	}
	_, err := w.Run(ctx, "init")
	return err
}

// editConfig applies replacements, which are pairs of old and new strings, to the policy's main.tf.
func (d *demo) editConfig(replacements ...string) error {
	config, err := d.policyWorkspace.ReadFile("main.tf")
	if err != nil {
		return err
	}
	return d.policyWorkspace.WriteFile("main.tf", strings.NewReplacer(replacements...).Replace(config))
}
