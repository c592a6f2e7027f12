// Command simulator runs a simulated ServiceNow instance on loopback until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func main() {
	log.SetFlags(0)
	options := simulator.Options{Retention: simulator.PurgeByAge}
	flag.IntVar(&options.Port, "port", 8429, "the port to listen on")
	flag.DurationVar(&options.Window, "hour", time.Minute, "the length of a rate limit window")
	flag.DurationVar(&options.Latency, "latency", 0, "the delay before each response")
	users := flag.String("users", "", "a comma-separated list of additional users to create")
	flag.Parse()

	instance, err := simulator.Start(options)
	if err != nil {
		log.Fatal(err)
	}
	defer instance.Close()
	for _, name := range strings.FieldsFunc(*users, func(r rune) bool { return r == ',' }) {
		instance.AddUser(strings.TrimSpace(name))
	}
	formatColumn := func(table, column string) string {
		var names []string
		for _, row := range instance.ListRows(table, nil) {
			if !strings.HasPrefix(row[column], "sys_") {
				names = append(names, row[column])
			}
		}
		return strings.Join(slices.Sorted(slices.Values(names)), ", ")
	}

	fmt.Printf("The simulator is running with a rate limit window of %s. In another shell:\n\n", options.Window)
	for _, variable := range instance.Environment() {
		fmt.Println("  export", variable)
	}
	fmt.Printf(
		"\nUsers:  %s\nRoles:  %s\nTables: %s\n",
		formatColumn(simulator.UsersTable, "user_name"),
		formatColumn(simulator.RolesTable, "name"),
		formatColumn(simulator.TablesTable, "name"),
	)
	fmt.Printf(
		"\nTo send traffic as a user:\n\n  curl -i -u abel.tuter:%s %s/api/now/v2/table/incident\n",
		simulator.Password,
		instance.URL,
	)
	fmt.Println("\nPress Ctrl-C to stop. No data is persisted.")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}
