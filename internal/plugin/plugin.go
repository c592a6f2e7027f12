// Package plugin runs the provider process. It handles signals, releases each call's context, and configures the
// loggers and the garbage collector. It contains no domain logic.
package plugin

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	runtimedebug "runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

// The SDK has a high allocation rate and a small live heap. The ballast reduces GC frequency, and the low GC percentage
// prevents a large result from doubling memory use. The heap can grow by 20 MB plus 50% between cycles.
const (
	ballastBytes = 40 << 20
	gcPercent    = 50
)

// Serve serves implementation at address until Terraform stops it. If debug is true, it waits for Terraform to attach.
func Serve(address string, implementation provider.Provider, debug bool) error {
	disableUnusedLogs()
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	runtimedebug.SetGCPercent(gcPercent)

	// Terraform does not forward an interrupt during the plan phase of `apply`, which can block for an hour. A canceled
	// CI job sends SIGTERM, which would otherwise terminate the process during a write.
	interruptCtx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var options []tf6server.ServeOpt
	if debug {
		options = append(options, tf6server.WithManagedDebug())
	}
	factory := func() tfprotov6.ProviderServer { return newServer(interruptCtx, implementation) }
	return tf6server.Serve(address, factory, options...)
}

// disableUnusedLogs turns off the plugin SDK's logging unless a TF_LOG variable is set, to avoid formatting trace logs
// that Terraform discards.
func disableUnusedLogs() {
	isLogVariable := func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }
	if slices.ContainsFunc(os.Environ(), isLogVariable) {
		return
	}
	for _, name := range []string{"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK"} {
		_ = os.Setenv(name, "off") // cannot fail for a valid name
	}
}
