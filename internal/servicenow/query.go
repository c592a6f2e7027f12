package servicenow

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// maxChunkBytes limits the encoded size of a value list, so that the URL stays under about 2,000 characters.
const maxChunkBytes = 1550

// Query is an encoded query. The syntax has no escaping, so [CheckValue] validates every value. The instance ignores
// invalid terms, so callers must verify the returned rows.
type Query struct {
	text string
	err  error
}

// UnsafeValueError reports a value that cannot be used as a literal in a query.
type UnsafeValueError struct{ Value string }

func (e *UnsafeValueError) Error() string {
	return fmt.Sprintf(
		"%q cannot be looked up, because the instance would interpret it as query syntax or as a script",
		e.Value,
	)
}

// CheckValue returns an [*UnsafeValueError] if the instance would interpret value as query syntax or as a script.
func CheckValue(value string) error {
	compact := strings.ToLower(strings.Join(strings.Fields(value), ""))
	if strings.Contains(value, "^") || strings.Contains(compact, "javascript:") ||
		strings.ContainsFunc(value, unicode.IsControl) {
		return &UnsafeValueError{Value: value}
	}
	return nil
}

func newTerm(column, operator, value string) Query {
	return Query{text: column + operator + value, err: CheckValue(value)}
}

// In returns a query for rows whose column equals one of values, which must not be empty.
func In(column string, values ...string) Query {
	var query Query
	var plain []string
	for _, value := range values {
		if len(values) == 1 || strings.Contains(value, ",") { // a comma is the IN operator's separator
			query = query.Or(newTerm(column, "=", value))
		} else {
			plain = append(plain, value)
		}
	}
	if len(plain) > 0 {
		query = query.Or(newTerm(column, "IN", strings.Join(plain, ",")))
	}
	return query
}

// StartsWith returns a query for rows whose column starts with prefix.
func StartsWith(column, prefix string) Query { return newTerm(column, "STARTSWITH", prefix) }

// Between returns a query for rows whose column is in [first, last], according to the database's collation.
func Between(column, first, last string) Query {
	return newTerm(column, ">=", first).And(newTerm(column, "<=", last))
}

// AtOrAfter returns a query for rows whose column is at or after at. The instance may interpret at in the account's
// time zone; [Client.DetectZoneOffset] returns the correction.
func AtOrAfter(column string, at time.Time) Query {
	return newTerm(column, ">=", at.UTC().Format(time.DateTime))
}

// Before returns the complement of [AtOrAfter].
func Before(column string, at time.Time) Query {
	return newTerm(column, "<", at.UTC().Format(time.DateTime))
}

// OrderBy returns a query that sorts by column. It requires the query_range permission on column.
func OrderBy(column string) Query { return Query{text: "ORDERBY" + column} }

// CurrentUser returns a query for the authenticated user's sys_user row. It is the only script that the client sends.
func CurrentUser() Query { return Query{text: "sys_id=javascript:gs.getUserID()"} }

// And returns the conjunction of q and other. The zero Query matches all rows.
func (q Query) And(other Query) Query { return q.join("^", other) }

// Or returns q with other as an alternative to its last term.
func (q Query) Or(other Query) Query { return q.join("^OR", other) }

func (q Query) join(operator string, other Query) Query {
	if q.text == "" || other.text == "" {
		operator = ""
	}
	return Query{text: q.text + operator + other.text, err: errors.Join(q.err, other.err)}
}

// ChunkValues splits values so that an [In] query over each chunk stays within the URL length limit.
func ChunkValues(values []string) [][]string {
	var chunks [][]string
	size := maxChunkBytes
	for _, value := range values {
		valueSize := len(url.QueryEscape(value + ","))
		if strings.Contains(value, ",") {
			valueSize += len("%5EORuser_name%3D")
		}
		size += valueSize
		if size > maxChunkBytes {
			chunks, size = append(chunks, nil), valueSize
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], value)
	}
	return chunks
}
