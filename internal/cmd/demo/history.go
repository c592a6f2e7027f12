package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	weeklyJobUser     = "svc_cmdb_sync"
	weeklyJobRequests = 145
)

func (d *demo) recordHistory(ctx context.Context) error {
	if err := initExample(ctx, d.historyWorkspace, "examples/history/traffic"); err != nil {
		return err
	}
	d.clock.advance(15 * 24 * time.Hour) // the violations of the previous steps expire
	for halfDay := range 16 {
		d.clock.advance(12 * time.Hour)
		d.instance.SimulateRequests("svc_reporting", "incident", 40)
		if halfDay == 8 {
			d.instance.SimulateRequests(weeklyJobUser, "incident", weeklyJobRequests)
			fmt.Printf(
				"   %s sent %d requests on %s\n",
				weeklyJobUser,
				weeklyJobRequests,
				d.clock.now().Format("Monday at 15:04"),
			)
		}
		if _, err := d.historyWorkspace.Run(ctx, "apply", "-auto-approve"); err != nil {
			return err
		}
	}
	counts := d.instance.ListRows(
		simulator.CountsTable,
		simulator.Row{"user": d.instance.FindID(simulator.UsersTable, weeklyJobUser)},
	)
	fmt.Printf("   Its count rows remaining on the instance on %s: %d\n", d.clock.now().Format("Monday"), len(counts))
	return nil
}

func (d *demo) planReductionAfterPurge(ctx context.Context) error {
	if err := d.editConfig("all_users = 150", "all_users = 120", d.acceptThrottlingLine, ""); err != nil {
		return err
	}
	fmt.Println("   Without the history:")
	_, err := successfulPlan.runAndPrint(
		ctx,
		d.policyWorkspace,
		matchLines(`^Warning: The policy`),
		matchLines(`^Plan:`),
	)
	if err != nil {
		return err
	}
	fmt.Println("\n   With it:")
	if err := d.policyWorkspace.CopyModule("examples/history/policies"); err != nil {
		return err
	}
	_, err = failedPlan.runAndPrint(ctx, d.policyWorkspace, matchFrom(`^Error:`), matchLines(weeklyJobUser))
	return err
}
