// Command tool prints the path of a development tool, fetching it if it is not cached.
// It takes NAME for a pinned tool, or NAME=VERSION.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: tool NAME[=VERSION]")
	}
	path, err := findTool(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}

func findTool(ctx context.Context, spec string) (string, error) {
	if name, release, hasVersion := strings.Cut(spec, "="); hasVersion {
		return toolchain.FetchTool(ctx, name, release)
	}
	return toolchain.FindTool(ctx, spec)
}
