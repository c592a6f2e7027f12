// Command gh imitates `gh api` for the comments of pull request 7 in acme/limits. It stores them in the JSON file that
// GH_COMMENTS_FILE names.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"text/template"
	"unicode/utf8"
)

const (
	issuesPath       = "repos/acme/limits/issues"
	maxCommentLength = 65_536
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	flags := flag.NewFlagSet("gh api", flag.ExitOnError)
	method := flags.String("method", "GET", "")
	format := flags.String("template", "", "")
	field := flags.String("field", "", "")
	flags.Bool("paginate", false, "")
	flags.Bool("silent", false, "")
	_ = flags.Parse(os.Args[2:])
	path := flags.Arg(0)
	_ = flags.Parse(flags.Args()[1:])

	var comments []map[string]any // as gh decodes them, with float64 numbers
	file := os.Getenv("GH_COMMENTS_FILE")
	must(0, json.Unmarshal(must(os.ReadFile(file)), &comments))
	isListPath := path == issuesPath+"/7/comments"
	if *method == "GET" && isListPath {
		functions := template.FuncMap{"hasPrefix": func(prefix, s string) bool { return strings.HasPrefix(s, prefix) }}
		must(0, must(template.New("").Funcs(functions).Parse(*format)).Execute(os.Stdout, comments))
		return
	}

	var target map[string]any
	if *method == "POST" && isListPath {
		target = map[string]any{"id": 3e9 + len(comments), "user": map[string]any{"login": "github-actions[bot]"}}
		comments = append(comments, target)
	}
	for _, comment := range comments {
		if *method == "PATCH" && path == fmt.Sprintf("%s/comments/%.0f", issuesPath, comment["id"]) {
			target = comment
		}
	}
	body := must(os.ReadFile(strings.TrimPrefix(*field, "body=@")))
	if target == nil || !utf8.Valid(body) || utf8.RuneCount(body) > maxCommentLength {
		log.Fatalf("%s %s with %d bytes: invalid request", *method, path, len(body))
	}
	target["body"] = string(body)
	must(0, os.WriteFile(file, must(json.Marshal(comments)), 0o600))
}
