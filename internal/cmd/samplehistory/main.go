// Command samplehistory prints a generated history of one quarter, as input for the report subcommand.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	printsHTML := flag.Bool("html", false, "print the report as of the last recording, for images/usage-report.png")
	flag.Parse()
	recorded := samplehistory.Generate()
	if *printsHTML {
		return report.WriteUsageHTML(os.Stdout, analysis.Select(recorded, analysis.Filter{}), recorded.RecordedAt)
	}
	text, err := history.Encode(recorded)
	if err == nil {
		_, err = fmt.Println(text)
	}
	return err
}
