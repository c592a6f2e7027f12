// Package cli implements the binary's command line: subcommand dispatch, flags, files and exit codes. Package report
// formats the output.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

const programName = "terraform-provider-servicenow"

// Exit codes.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// Environment holds the process's streams, its clock, and the plugin's entry point.
type Environment struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Now            func() time.Time
	// ServePlugin serves the provider until Terraform stops it. If debug is true, it waits for Terraform to attach.
	ServePlugin func(debug bool) error
}

// command is a subcommand, or the plugin if name is empty.
type command struct {
	name string
	// synopsis lists the flags and operands, and summary describes the command in one sentence.
	synopsis, summary string
	// defineFlags defines the command's flags on flags, and returns the function to call after they are parsed.
	defineFlags func(flags *flag.FlagSet) runFunc
}

// runFunc runs a command with the arguments that follow its flags.
type runFunc func(env Environment, operands []string) error

// usageError is an invalid flag or operand. [Run] prints it with the command's usage, and returns exitUsage.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

var subcommands = []command{reviewCommand, reportCommand}

var pluginCommand = command{
	synopsis: "[-debug]",
	summary:  "Serve the provider. Terraform starts it this way.",
	defineFlags: func(flags *flag.FlagSet) runFunc {
		debug := flags.Bool("debug", false, "wait for a debugger and for Terraform to attach")
		return func(env Environment, operands []string) error {
			if len(operands) > 0 {
				return newUsageError("unknown subcommand %q", operands[0])
			}
			return env.ServePlugin(*debug)
		}
	},
}

// Run runs the subcommand that args[0] names, or the plugin if there is none, and returns the exit code. args excludes
// the program name.
func Run(args []string, env Environment) int {
	selected := pluginCommand
	if i := slices.IndexFunc(subcommands, func(c command) bool { return len(args) > 0 && c.name == args[0] }); i >= 0 {
		selected, args = subcommands[i], args[1:]
	}

	flags := flag.NewFlagSet(selected.formatName(), flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	run := selected.defineFlags(flags)
	err := flags.Parse(args)
	if err == nil {
		err = run(env, flags.Args())
	} else {
		err = usageError{err}
	}

	// A failed write of a message cannot be reported, so its error is ignored.
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, usageError{flag.ErrHelp}):
		_, _ = io.WriteString(env.Stdout, selected.formatUsage(flags))
		return exitSuccess
	case errs.Is[usageError](err):
		_, _ = fmt.Fprintf(env.Stderr, "%s: %v\n\n%s", flags.Name(), err, selected.formatUsage(flags))
		return exitUsage
	default:
		_, _ = fmt.Fprintf(env.Stderr, "%s: %v\n", flags.Name(), err)
		return exitFailure
	}
}

func (c command) formatName() string { return strings.TrimSpace(programName + " " + c.name) }

// formatUsage returns the command's synopsis and flags. The plugin's usage also lists the subcommands.
func (c command) formatUsage(flags *flag.FlagSet) string {
	listed := []command{c}
	if c.name == "" {
		listed = append(listed, subcommands...)
	}
	var usage strings.Builder
	usage.WriteString("Usage:\n")
	for _, entry := range listed {
		fmt.Fprintf(&usage, "  %s %s\n    \t%s\n", entry.formatName(), entry.synopsis, entry.summary)
	}
	usage.WriteString("\nFlags:\n")
	flags.SetOutput(&usage)
	flags.PrintDefaults()
	return usage.String()
}
