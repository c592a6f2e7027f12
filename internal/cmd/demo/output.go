package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

// excerpt is a part of Terraform's output that a step prints. The step fails if it matches no line.
type excerpt struct {
	start *regexp.Regexp
	// end matches the first line after the excerpt. If it is nil, the excerpt is every line that matches start.
	end *regexp.Regexp
	// template, if set, replaces a line that matches start. It may refer to submatches, as in $1.
	template string
}

// matchLines returns the excerpt of every line that matches pattern.
func matchLines(pattern string) excerpt { return excerpt{start: regexp.MustCompile(pattern)} }

// matchRange returns the excerpt from a line that matches start up to the next that matches end, or up to EOF.
func matchRange(start, end string) excerpt {
	return excerpt{start: regexp.MustCompile(start), end: regexp.MustCompile(end)}
}

// matchFrom returns the excerpt from the first line that matches start up to EOF.
func matchFrom(start string) excerpt { return matchRange(start, `\n`) }

// printExcerpts copies the lines of input that excerpts select to output, as they arrive. It returns all of input, and
// an error for each excerpt that matched no line.
func printExcerpts(output io.Writer, input io.Reader, excerpts []excerpt) (string, error) {
	var transcript strings.Builder
	matched, inRange := make([]bool, len(excerpts)), make([]bool, len(excerpts))
	scanner := bufio.NewScanner(input)
	for scanner.Scan() {
		line, selected := scanner.Text(), false
		fmt.Fprintln(&transcript, line)
		for i, e := range excerpts {
			if inRange[i] {
				inRange[i] = !e.end.MatchString(line)
				selected = selected || inRange[i]
			} else if match := e.start.FindStringSubmatchIndex(line); match != nil {
				matched[i], inRange[i], selected = true, e.end != nil, true
				if e.template != "" {
					line = string(e.start.ExpandString(nil, e.template, line, match))
				}
			}
		}
		if selected {
			_, _ = fmt.Fprintln(output, strings.TrimRight("   "+line, " "))
		}
	}
	err := scanner.Err()
	for i, e := range excerpts {
		if !matched[i] {
			err = errors.Join(err, fmt.Errorf("no line of the output matches %#q", e.start))
		}
	}
	return transcript.String(), err
}

// invocation is a Terraform subcommand and the exit code that a step expects from it.
type invocation struct {
	subcommand string
	args       []string
	exitCode   int
}

var (
	successfulApply = invocation{subcommand: "apply", args: []string{"-auto-approve"}}
	successfulPlan  = invocation{subcommand: "plan"}
	emptyPlan       = invocation{subcommand: "plan", args: []string{"-detailed-exitcode"}}
	failedPlan      = invocation{subcommand: "plan", exitCode: 1}
)

// runAndPrint runs the invocation in w, prints excerpts of its output and returns the complete output. It returns an
// error if the exit code is not the expected one or an excerpt is missing.
func (i invocation) runAndPrint(ctx context.Context, w *workspace.Workspace, excerpts ...excerpt) (string, error) {
	command := w.NewCommand(ctx, i.subcommand, i.args...)
	pipe, err := command.StdoutPipe()
	if err != nil {
		return "", err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return "", err
	}
	fmt.Printf("   $ %s %s\n", filepath.Base(w.CLI.Path), i.subcommand)
	output, err := printExcerpts(os.Stdout, pipe, excerpts)
	_ = command.Wait() // the exit code is checked instead
	if exitCode := command.ProcessState.ExitCode(); exitCode != i.exitCode {
		err = fmt.Errorf("exit code %d, expected %d", exitCode, i.exitCode)
	}
	if err != nil {
		return output, fmt.Errorf("%s: %w\n%s", i.subcommand, err, output)
	}
	return output, nil
}
