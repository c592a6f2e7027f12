package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// processUsage is the resource usage of the provider's processes. It is read from /proc, so it is zero except on Linux.
type processUsage struct {
	cpu    time.Duration // summed over the processes
	peakKB int           // the maximum over the processes
}

func (u processUsage) String() string {
	if u.peakKB == 0 {
		return "- | -"
	}
	return fmt.Sprintf("%.2f s | %d MB", u.cpu.Seconds(), u.peakKB*1024/1e6)
}

// watchChildren samples the child processes of parent until stop is called. Terraform reaps the provider, so its rusage
// is not available.
func watchChildren(parent int) (stop func() processUsage) {
	done, result := make(chan struct{}), make(chan processUsage)
	go func() {
		latest := map[string]processUsage{}
		for tick := time.Tick(25 * time.Millisecond); ; {
			select {
			case <-tick:
				sampleChildren(parent, latest)
			case <-done:
				var total processUsage
				for _, child := range latest {
					total = processUsage{cpu: total.cpu + child.cpu, peakKB: max(total.peakKB, child.peakKB)}
				}
				result <- total
				return
			}
		}
	}()
	return func() processUsage {
		close(done)
		return <-result
	}
}

func sampleChildren(parent int, latest map[string]processUsage) {
	readFile := func(path string) string {
		content, _ := os.ReadFile(path) // the process may have exited
		return string(content)
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		for pid := range strings.FieldsSeq(readFile(list)) {
			stat := strings.Fields(readFile("/proc/" + pid + "/stat"))
			_, peak, _ := strings.Cut(readFile("/proc/"+pid+"/status"), "VmHWM:")
			// Between fork and exec, a child reports Terraform's memory usage.
			if len(stat) < 15 || !strings.HasPrefix(stat[1], "(terraform-prov") {
				continue
			}
			var user, system, peakKB int
			if _, err := fmt.Sscan(stat[13]+" "+stat[14]+" "+peak, &user, &system, &peakKB); err == nil {
				latest[pid] = processUsage{cpu: time.Duration(user+system) * 10 * time.Millisecond, peakKB: peakKB}
			}
		}
	}
}
