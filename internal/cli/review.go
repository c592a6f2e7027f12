package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/charset"
	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
)

var reviewCommand = command{
	name:     "review",
	synopsis: "[-max-bytes N] FILE...",
	summary:  "Print the review files of one or more plans as Markdown for a pull request.",
	defineFlags: func(flags *flag.FlagSet) runFunc {
		maxBytes := flags.Int("max-bytes", report.DefaultCommentBytes, "print at most `N` bytes")
		return func(env Environment, paths []string) error { return runReview(env, paths, *maxBytes) }
	},
}

func runReview(env Environment, paths []string, maxBytes int) error {
	if len(paths) == 0 {
		return newUsageError("no FILE given: pass the path that review_file or SERVICENOW_REVIEW_FILE names")
	}
	if maxBytes < report.MinCommentBytes {
		return newUsageError("-max-bytes must be at least %d, got %d", report.MinCommentBytes, maxBytes)
	}
	var files []report.ReviewFile
	for _, path := range paths {
		if strings.HasPrefix(path, "-") { // would otherwise be read as a missing file
			return newUsageError("%q is not a file name: flags must precede FILE", path)
		}
		lines, err := readReviewFile(path)
		if err != nil {
			return err
		}
		files = append(files, report.ReviewFile{Name: path, Lines: lines})
	}
	_, err := io.WriteString(env.Stdout, report.FormatComment(files, maxBytes))
	return err
}

// readReviewFile returns the lines of the file at path. A missing file has none, because a plan that changes no limit
// does not create it.
func readReviewFile(path string) ([]report.ReviewLine, error) {
	content, err := os.ReadFile(filepath.Clean(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	lines, err := report.ParseReviewLines(charset.Decode(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}
