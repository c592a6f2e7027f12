// Package errs provides an error predicate that the standard library lacks.
package errs

import "errors"

// Is reports whether err is, or wraps, an error of type E.
func Is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
