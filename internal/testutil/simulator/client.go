package simulator

import (
	"context"
	"net/http"
)

// SendRequests sends count HTTP requests as user and returns the number that were rejected with 429.
func (in *Instance) SendRequests(
	ctx context.Context,
	user, method, path string,
	count int,
) (violationCount int, err error) {
	for range count {
		req, err := http.NewRequestWithContext(ctx, method, in.URL+path, nil)
		if err != nil {
			return violationCount, err
		}
		req.SetBasicAuth(user, Password)
		response, err := http.DefaultClient.Do(req)
		if err != nil {
			return violationCount, err
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusTooManyRequests {
			violationCount++
		}
	}
	return violationCount, nil
}

// SimulateRequests applies rate limiting to count list requests by user on table, without HTTP, and returns the number
// that were rejected.
func (in *Instance) SimulateRequests(user, table string, count int) (violationCount int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.purgeExpiredRows()
	caller := in.tables[UsersTable].findRow("user_name", user)
	request := Request{Method: http.MethodGet, Path: "/api/now/v2/table/" + table}
	for range count {
		if _, rejection := in.enforceLimit(request, caller); rejection.Status != 0 {
			violationCount++
		}
	}
	return violationCount
}
