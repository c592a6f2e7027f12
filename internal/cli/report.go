package cli

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/charset"
	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	historyHint = "Pass the data attribute of servicenow_rate_limit_history, as in:\n" +
		"  terraform output -raw history | " + programName + " report > usage.html"
	// maxInputBytes allows for a history of the maximum size in UTF-16, with whitespace.
	maxInputBytes = 3 * history.MaxBytes
	// maxListedNames is the number of users or endpoints that an error lists.
	maxListedNames = 5
)

var reportCommand = command{
	name:     "report",
	synopsis: "[-format html|csv] [-user NAME] [-endpoint ENDPOINT] [-since TIME] [FILE]",
	summary:  "Print a usage report of the history in FILE, or in standard input.",
	defineFlags: func(flags *flag.FlagSet) runFunc {
		var options reportOptions
		flags.StringVar(&options.format, "format", "html", "print `FORMAT`, which is html or csv")
		flags.StringVar(&options.user, "user", "", "report only the user with this `NAME` or sys_id")
		flags.StringVar(
			&options.endpoint,
			"endpoint",
			"",
			`report only this `+"`ENDPOINT`"+`, as in "GET /now/v2/table/incident"`,
		)
		flags.StringVar(&options.since, "since", "",
			"start on the UTC day of `TIME`: a date (2030-01-31), an RFC 3339 time, or a duration before now (30d)")
		return func(env Environment, operands []string) error { return runReport(env, operands, options) }
	},
}

// reportOptions holds the flags of the report subcommand.
type reportOptions struct{ format, user, endpoint, since string }

func runReport(env Environment, operands []string, options reportOptions) error {
	format := strings.ToLower(options.format)
	if format != "html" && format != "csv" {
		return newUsageError("-format must be html or csv, got %q", options.format)
	}
	if len(operands) > 1 {
		return newUsageError("unexpected argument %q: report reads one FILE, and flags must precede it", operands[1])
	}
	filter, err := options.parseFilter(env.Now())
	if err != nil {
		return err
	}
	recorded, err := readHistory(env.Stdin, operands)
	if err != nil {
		return err
	}
	selection := analysis.Select(recorded, filter)
	if len(selection.Callers) == 0 {
		return newNoMatchError(recorded, filter)
	}

	output := bufio.NewWriter(env.Stdout)
	if format == "html" {
		err = report.WriteUsageHTML(output, selection, env.Now())
	} else {
		warnOfCompaction(env.Stderr, selection)
		err = report.WriteUsageCSV(output, selection)
	}
	if err != nil {
		return err
	}
	return output.Flush()
}

func (o reportOptions) parseFilter(now time.Time) (analysis.Filter, error) {
	filter := analysis.Filter{User: o.user, Endpoint: o.endpoint}
	// An invalid endpoint is matched literally, because a rule on the instance can have one.
	if endpoint, err := ratelimit.ParseEndpoint(o.endpoint); err == nil {
		filter.Endpoint = endpoint.Canonical
	}
	if o.since == "" {
		return filter, nil
	}
	since, err := usage.ParseDate(o.since)
	if err != nil {
		at, err := usage.ParseTimeBound(o.since, now)
		if err != nil {
			return filter, newUsageError(`-since: %w, nor a date such as "2030-01-31"`, err)
		}
		since = usage.DateOf(at)
	}
	filter.Since = max(since, 0)
	return filter, nil
}

// readHistory decodes the file that operands names, or stdin if operands is empty or "-".
func readHistory(stdin io.Reader, operands []string) (*usage.History, error) {
	input, name := stdin, "standard input"
	if len(operands) > 0 && operands[0] != "-" {
		file, err := os.Open(filepath.Clean(operands[0]))
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // the file is only read
		input, name = file, operands[0]
	}
	content, err := io.ReadAll(io.LimitReader(input, maxInputBytes))
	if err != nil {
		return nil, err
	}
	text := history.Trim(string(charset.Decode(content)))
	if text == "" {
		return nil, fmt.Errorf("%s is empty. %s", name, historyHint)
	}
	recorded, err := history.Decode(text)
	switch {
	case errs.Is[*history.CorruptError](err):
		return nil, fmt.Errorf("%s: %w. %s", name, err, historyHint)
	case errs.Is[*history.NewerFormatError](err):
		return nil, fmt.Errorf("%s: %w. Run the release that recorded it, or a later one", name, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return recorded, nil
}

// newNoMatchError returns an error that explains why filter selects no caller in recorded.
func newNoMatchError(recorded *usage.History, filter analysis.Filter) error {
	all := analysis.Select(recorded, analysis.Filter{})
	if len(all.Callers) == 0 {
		return errors.New("the history has no traffic yet. An instance counts only the requests that a rule applies " +
			"to, so check that the endpoints have a rule for all users, then record again with terraform apply")
	}
	users, endpoints := map[string]bool{}, map[string]bool{}
	isUserKnown := false
	for _, c := range all.Callers {
		users[c.User.Label()] = true
		if filter.User == "" || c.User.MatchesReference(filter.User) {
			isUserKnown, endpoints[c.Endpoint] = true, true
		}
	}
	formatNames := func(names map[string]bool) string {
		return textfmt.FormatInlineList(slices.Sorted(maps.Keys(names)), maxListedNames, strconv.Quote)
	}
	detail := fmt.Sprintf("The history covers %s to %s", all.FirstDate(), all.LastDate())
	if !isUserKnown {
		detail = "Users with traffic: " + formatNames(users)
	} else if filter.Endpoint != "" && !endpoints[filter.Endpoint] {
		detail = "Endpoints with traffic: " + formatNames(endpoints)
	}
	return fmt.Errorf("no recorded traffic matches %s. %s", report.FormatFilter(filter), detail)
}

// warnOfCompaction prints a warning if selection has compacted days, which the CSV has no column to mark.
func warnOfCompaction(stderr io.Writer, selection analysis.Selection) {
	var through usage.Date
	for _, c := range selection.Callers {
		through = max(through, c.CompactedThrough)
	}
	if through > 0 && through >= selection.FirstDate() {
		_, _ = fmt.Fprintf(stderr, "warning: some callers are compacted up to %s. For those, a day without a row may "+
			"have had traffic, and violations may be missing.\n", through)
	}
}
