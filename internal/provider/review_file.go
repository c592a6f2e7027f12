package provider

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// reviewSubject is the resource change that a line of the review file describes.
type reviewSubject struct {
	resourceType      string
	hasState, hasPlan bool
	endpoints         []ratelimit.Endpoint
}

func (s reviewSubject) getAction() report.Action {
	switch {
	case !s.hasPlan:
		return report.Delete
	case !s.hasState:
		return report.Create
	default:
		return report.Update
	}
}

// recordVerdict appends a line about subject to the review file, if one is configured. Any error in diags makes the
// verdict Failed. If the write fails, it adds an error to diags for a reduction, and otherwise a warning.
func (c *connection) recordVerdict(subject reviewSubject, verdict review.Verdict, diags *diag.Diagnostics) {
	if c.reviewFile == "" {
		return
	}
	line := report.NewReviewLine(verdict)
	line.Instance, line.Resource, line.Action = c.host, subject.resourceType, subject.getAction()
	line.Endpoints = ratelimit.CanonicalStrings(subject.endpoints)
	line.Errors, line.Warnings = listSummaries(diags.Errors()), listSummaries(diags.Warnings())
	if diags.HasError() {
		line.Verdict = review.Failed
	}

	const summary = "Unable to write the review file"
	switch err := appendLine(c.reviewFile, line); {
	case err == nil:
	case verdict.IsReduction:
		diags.AddError(summary, joinParagraphs(formatError(err),
			"This change reduces a limit, so the review must include its verdict. Check review_file."))
	default:
		diags.AddWarning(
			summary,
			joinParagraphs(formatError(err), "The plan itself is not affected. Check review_file."),
		)
	}
}

func listSummaries(diags diag.Diagnostics) []string {
	var summaries []string
	for _, diagnostic := range diags {
		summaries = append(summaries, diagnostic.Summary())
	}
	return summaries
}

// appendLine appends line to the file at path in one write, so that concurrent resources and processes do not
// interleave their lines.
func appendLine(path string, line report.ReviewLine) error {
	encoded, err := line.Encode()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(encoded)
	return errors.Join(err, file.Close())
}
