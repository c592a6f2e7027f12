package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

func encodeHistory(t *testing.T, recorded *usage.History) string {
	t.Helper()
	text, err := history.Encode(recorded)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestRun_Report_ReadsInput(t *testing.T) {
	text := encodeHistory(t, samplehistory.Generate())
	utf16Text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	page := runResult{stdout: "8 of 61 callers need attention"}
	for name, test := range map[string]struct {
		input    string
		expected runResult
	}{
		"raw":        {text, page},
		"JSON":       {`"` + text + "\"\n", page},
		"UTF-16":     {utf16Text, page},
		"no input":   {"\n", runResult{exitCode: 1, stderr: "is empty. Pass the data attribute"}},
		"no traffic": {encodeHistory(t, usage.NewHistory("acme")), runResult{exitCode: 1, stderr: "no traffic yet"}},
		"truncated":  {text[:len(text)/2], runResult{exitCode: 1, stderr: "corrupt: it is truncated"}},
		"not raw":    {"<sensitive>", runResult{exitCode: 1, stderr: "terraform output -raw history"}},
		"newer": {
			"servicenow-history/99 acme AAAA", runResult{exitCode: 1, stderr: "newer format, version 99"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if err := os.WriteFile("history.txt", []byte(test.input), 0o600); err != nil {
				t.Fatal(err)
			}
			assertResult(t, runCLI(test.input, "report"), test.expected)
			assertResult(t, runCLI(test.input, "report", "-"), test.expected)
			assertResult(t, runCLI("", "report", "history.txt"), test.expected)
		})
	}
}

func TestRun_Report_RejectsArguments(t *testing.T) {
	text := encodeHistory(t, samplehistory.Generate())
	for args, expected := range map[string]runResult{
		"-format pdf":       {exitCode: 2, stderr: `-format must be html or csv, got "pdf"`},
		"-since yesterday":  {exitCode: 2, stderr: `-since: "yesterday" is neither`},
		"a.txt -format csv": {exitCode: 2, stderr: "flags must precede it"},
		"missing.txt":       {exitCode: 1, stderr: "open missing.txt"},
		"-user nobody":      {exitCode: 1, stderr: `matches -user "nobody". Users with traffic: "svc_billing_export"`},
		"-since 2030-01-01": {exitCode: 1, stderr: "The history covers 2026-10-03 to 2027-01-08"},
		"-user svc_payroll -endpoint /a": {
			exitCode: 1, stderr: `Endpoints with traffic: "GET /now/v2/table/sys_user"` + "\n",
		},
	} {
		t.Run(args, func(t *testing.T) { assertResult(t, runCLI(text, strings.Fields("report "+args)...), expected) })
	}
}

func TestRun_ReportCSV_PrintsSelectedDays(t *testing.T) {
	recorded := usage.NewHistory("acme")
	recorded.RecordedAt = samplehistory.RecordedAt
	today := usage.DateOf(recorded.RecordedAt)
	ann, bob := ratelimit.Principal{ID: "1", Name: "ann"}, ratelimit.Principal{ID: "2", Name: "bob"}
	recorded.Exclusions = usage.Exclusions{{User: ann, From: today, To: today}}
	for _, user := range []ratelimit.Principal{ann, bob} {
		for _, endpoint := range []string{samplehistory.IncidentEndpoint, samplehistory.CMDBEndpoint} {
			for _, entry := range []usage.DailyEntry{
				{Hour: (today - 2).Start().Unix(), Requests: 1},
				{Hour: (today - 1).Start().Unix(), Requests: 7},
				{Hour: today.Start().Unix() + 3600, Requests: 15, Violations: 8, Limit: 10, HasLimit: true},
			} {
				recorded.Demand.AddEntry(endpoint, user, entry)
			}
		}
	}
	const expected = "day,user,user_id,endpoint,peak_demand,peak_hour,violations,requests_per_hour,excluded\n" +
		"2027-01-07,ann,1,GET /now/v2/table/incident,7,2027-01-07T00:00:00Z,0,,false\n" +
		"2027-01-08,ann,1,GET /now/v2/table/incident,15,2027-01-08T01:00:00Z,8,10,true\n"
	for _, since := range []string{"1d", "2027-01-07", "2027-01-07T12:00:00Z"} {
		t.Run(since, func(t *testing.T) {
			var stdout strings.Builder
			Run(
				[]string{
					"report",
					"-format=csv",
					"-user=ANN",
					"-endpoint=get /api/now/v2/table/incident",
					"-since",
					since,
				},
				Environment{
					Stdin: strings.NewReader(encodeHistory(t, recorded)), Stdout: &stdout, Stderr: &stdout,
					Now: func() time.Time { return recorded.RecordedAt },
				},
			)
			if stdout.String() != expected {
				t.Errorf("Run() printed %q, expected %q", &stdout, expected)
			}
		})
	}
}

func TestRun_ReportCSV_CompactedHistory_Warns(t *testing.T) {
	recorded := samplehistory.Generate()
	recorded.Demand.Compact(0, nil)
	assertResult(t, runCLI(encodeHistory(t, recorded), "report", "-format", "csv"),
		runResult{stdout: "svc_payroll", stderr: "a day without a row may have had traffic"})
}
