// Command demo runs the provider under a Terraform CLI against the simulator.
// Run it from the repository root.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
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
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "servicenow-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover temporary directory is harmless

	cli, err := toolchain.FindCLI(ctx, toolchain.MinVersion)
	if err != nil {
		return err
	}
	fmt.Println("Building the provider...")
	mirror, err := workspace.BuildMirror(ctx, dir, cli)
	if err != nil {
		return err
	}
	clock := &offsetClock{}
	instance, err := simulator.Start(
		simulator.Options{Now: clock.now, Retention: simulator.PurgeByAge},
	)
	if err != nil {
		return err
	}
	defer instance.Close()
	fmt.Printf("Running %s against a simulated instance, whose clock the demo advances.\n", cli)

	d := &demo{
		instance:         instance,
		clock:            clock,
		binaryPath:       mirror.BinaryPath,
		historyWorkspace: mirror.NewWorkspace(filepath.Join(dir, "traffic"), instance.Environment()...),
		policyWorkspace:  mirror.NewWorkspace(filepath.Join(dir, "rules"), instance.Environment()...),
		teamWorkspace:    mirror.NewWorkspace(filepath.Join(dir, "team"), instance.Environment()...),
		reportWorkspace:  mirror.NewWorkspace(filepath.Join(dir, "report"), instance.Environment()...),
	}
	for i, step := range d.listSteps() {
		fmt.Printf("\n%d. %s\n\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}
