package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// usageReportPath is relative to the repository root, in a directory that git ignores.
const usageReportPath = "bin/usage.html"

func (d *demo) writeUsageReport(ctx context.Context) error {
	fmt.Printf("   $ %s output -raw history | terraform-provider-servicenow report > %s\n",
		filepath.Base(d.historyWorkspace.CLI.Path), usageReportPath)
	history, err := d.historyWorkspace.NewCommand(ctx, "output", "-raw", "history").Output()
	if err != nil {
		return fmt.Errorf("output: %w", err)
	}
	command := exec.CommandContext(ctx, d.binaryPath, "report")
	command.Stdin, command.Stderr = bytes.NewReader(history), os.Stderr
	page, err := command.Output()
	if err != nil {
		return fmt.Errorf("report: %w", err)
	}
	if !bytes.Contains(page, []byte(weeklyJobUser)) {
		return fmt.Errorf("the report does not mention %s", weeklyJobUser)
	}

	path, err := filepath.Abs(usageReportPath)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o750)
	}
	if err == nil {
		err = os.WriteFile(path, page, 0o600)
	}
	if err == nil {
		fmt.Printf("\n   Open it in a browser: %s\n", path)
	}
	return err
}
