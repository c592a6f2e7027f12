// Command terraform-provider-servicenow is the plugin that Terraform starts. It also has subcommands that format the
// provider's output for people.
package main

import (
	"os"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/cli"
	"github.com/nowlimits/terraform-provider-servicenow/internal/plugin"
	"github.com/nowlimits/terraform-provider-servicenow/internal/provider"
)

const address = "registry.terraform.io/nowlimits/servicenow"

// version is set by the release build.
var version = "dev"

func main() {
	os.Exit(cli.Run(os.Args[1:], cli.Environment{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now,
		ServePlugin: func(debug bool) error { return plugin.Serve(address, provider.New(version, time.Now), debug) },
	}))
}
