// Package report formats review files and histories as Markdown, HTML and CSV. It does no I/O.
package report
