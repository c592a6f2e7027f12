package servicenow

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// WriteOption configures one call to [Client.Insert], [Client.Update] or [Client.Delete].
type WriteOption func(*request)

// WithPrecondition returns an option that runs check before each attempt of the write, after any retry delay.
// If check returns an error, the attempt is not sent and the write fails with that error.
func WithPrecondition(check func(context.Context) error) WriteOption {
	return func(r *request) { r.precondition = check }
}

// Insert creates record and returns the stored row. After an attempt that may have been committed it calls isCommitted,
// and retries only if that returns false. If it returns true, Insert returns a nil record.
func (c *Client) Insert(
	ctx context.Context,
	table Table,
	record Record,
	isCommitted func(context.Context) (bool, error),
	options ...WriteOption,
) (Record, error) {
	return c.writeRecord(ctx, table, request{method: http.MethodPost, body: record, beforeResend: isCommitted}, options)
}

// Update sets columns in the row with the given id and returns the stored row.
func (c *Client) Update(
	ctx context.Context, table Table, id string, columns Record, options ...WriteOption,
) (Record, error) {
	return c.writeRecord(ctx, table, request{method: http.MethodPatch, id: id, body: columns}, options)
}

// Delete deletes the row with the given id. A 404 means that the row does not exist or that an ACL filters it.
func (c *Client) Delete(ctx context.Context, table Table, id string, options ...WriteOption) error {
	r := request{method: http.MethodDelete, route: tableAPI + table.Name, id: id, label: table.Name}
	return c.do(ctx, r, options...)
}

func (c *Client) writeRecord(ctx context.Context, table Table, r request, options []WriteOption) (Record, error) {
	var stored Record
	r.route, r.label, r.query = tableAPI+table.Name, table.Name, table.buildParameters()
	r.decodeResult = func(result json.RawMessage, _ http.Header) error {
		var record Record
		if err := json.Unmarshal(result, &record); err != nil {
			return err
		}
		if record.ID() == "" {
			return errors.New("the column sys_id is missing")
		}
		stored = record
		return nil
	}
	err := c.do(ctx, r, options...)
	return stored, err
}
