package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// runResult is the outcome of one call to Run.
type runResult struct {
	exitCode       int
	stdout, stderr string
	// pluginCalls holds the debug argument of each call to ServePlugin.
	pluginCalls []bool
}

// runCLI calls Run with args, and with stdin as standard input.
func runCLI(stdin string, args ...string) runResult {
	var result runResult
	var stdout, stderr strings.Builder
	result.exitCode = Run(args, Environment{
		Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr, Now: time.Now,
		ServePlugin: func(debug bool) error {
			result.pluginCalls = append(result.pluginCalls, debug)
			return nil
		},
	})
	result.stdout, result.stderr = stdout.String(), stderr.String()
	return result
}

// assertResult checks the exit code, and that each stream contains the expected text, or is empty if that is "".
func assertResult(t *testing.T, actual, expected runResult) {
	t.Helper()
	matches := func(text, part string) bool { return strings.Contains(text, part) && (part != "" || text == "") }
	if actual.exitCode != expected.exitCode || !slices.Equal(actual.pluginCalls, expected.pluginCalls) ||
		!matches(actual.stdout, expected.stdout) || !matches(actual.stderr, expected.stderr) {
		t.Errorf("Run() = %+v, expected %+v", actual, expected)
	}
}

func TestRun_Arguments_SelectCommand(t *testing.T) {
	for name, test := range map[string]struct {
		args     []string
		expected runResult
	}{
		"no arguments":       {nil, runResult{pluginCalls: []bool{false}}},
		"plugin flag":        {[]string{"-debug"}, runResult{pluginCalls: []bool{true}}},
		"help":               {[]string{"-h"}, runResult{stdout: "servicenow review [-max-bytes N] FILE..."}},
		"subcommand help":    {[]string{"review", "--help"}, runResult{stdout: "print at most N bytes"}},
		"unknown subcommand": {[]string{"deploy"}, runResult{exitCode: 2, stderr: `unknown subcommand "deploy"`}},
		"unknown flag":       {[]string{"review", "-debug"}, runResult{exitCode: 2, stderr: "not defined: -debug"}},
	} {
		t.Run(name, func(t *testing.T) { assertResult(t, runCLI("", test.args...), test.expected) })
	}
}

func TestRun_PluginFails_ExitsWithFailure(t *testing.T) {
	var stderr strings.Builder
	exitCode := Run(nil, Environment{Stderr: &stderr, ServePlugin: func(bool) error { return errors.New("no socket") }})
	assertResult(t, runResult{exitCode: exitCode, stderr: stderr.String()}, runResult{exitCode: 1, stderr: "no socket"})
}
