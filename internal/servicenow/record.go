package servicenow

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"golang.org/x/text/unicode/norm"
)

// Record maps a row's column names to values. Columns that the account cannot read are absent.
type Record map[string]string

// ID returns the record's sys_id.
func (r Record) ID() string { return r["sys_id"] }

// FindMissingColumns returns the elements of columns that are absent from r.
func (r Record) FindMissingColumns(columns ...string) []string {
	var missing []string
	for _, column := range columns {
		if _, ok := r[column]; !ok {
			missing = append(missing, column)
		}
	}
	return missing
}

// ParseTime parses the value of column as a UTC timestamp.
func (r Record) ParseTime(column string) (time.Time, error) {
	at, err := time.Parse(time.DateTime, r[column])
	if err != nil {
		return at, fmt.Errorf(
			"column %s of row %s contains %.100q, which is not a valid timestamp",
			column,
			r.ID(),
			r[column],
		)
	}
	return at, nil
}

// UnmarshalJSONFrom decodes a row in a single pass. Decoding dominates the CPU time of a large read.
func (r *Record) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == jsontext.KindNull {
		return err
	}
	if start.Kind() != jsontext.KindBeginObject {
		return errors.New("a row is not an object")
	}
	*r = Record{}
	for decoder.PeekKind() != jsontext.KindEndObject {
		name, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		column := name.String()
		value, err := readColumn(decoder)
		if err != nil {
			return err
		}
		(*r)[column] = normalizeText(value)
	}
	_, err = decoder.ReadToken()
	return err
}

// readColumn returns the next JSON value as a string, so that an unexpected type does not fail the page. A reference
// yields its sys_id, null yields "", and any other non-string yields its JSON text.
func readColumn(decoder *jsontext.Decoder) (string, error) {
	if decoder.PeekKind() == jsontext.KindString {
		text, err := decoder.ReadToken()
		return text.String(), err
	}
	value, err := decoder.ReadValue()
	var reference struct{ Value string }
	if json.Unmarshal(value, &reference) != nil {
		return string(value), err
	}
	return reference.Value, err
}

// normalizeText returns text in Unicode NFC. Terraform normalizes configuration and state to NFC, so text from the
// instance must be normalized to compare equal.
func normalizeText(text string) string { return norm.NFC.String(text) }

// IsEmpty reports whether column is readable and has no value.
func (r Record) IsEmpty(column string) bool {
	value, isReadable := r[column]
	return isReadable && value == ""
}
