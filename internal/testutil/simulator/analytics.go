package simulator

import (
	"strconv"
	"strings"
	"time"
)

type analyticsKey struct{ day, user, method, path string }

// addToAnalytics increments the daily request count of user on resource. The formats of the resource and version
// columns are assumptions: no row from a live instance has been observed.
func (in *Instance) addToAnalytics(resource string, user Row) {
	if in.options.DisablesAnalytics {
		return
	}
	method, path, _ := strings.Cut(resource, " ")
	key := analyticsKey{in.now().Truncate(day).Format(time.DateTime), user.ID(), method, path}
	if in.analytics[key] == nil {
		version := "latest"
		if match := routeVersionPattern.FindStringSubmatch(path); match != nil {
			version = match[2]
		}
		segments := strings.Split(routeVersionPattern.ReplaceAllString(path, "$1/")+"//", "/")
		in.analytics[key] = in.addRow(AnalyticsTable, Row{
			"api_name": segments[1] + "/" + segments[2], "version": version, "method": method, "resource": path,
			"requestor": key.user, "start_period": key.day, "type": "REST",
		})
	}
	requests, _ := strconv.Atoi(in.analytics[key]["count"])
	in.analytics[key]["count"] = strconv.Itoa(requests + 1)
}
