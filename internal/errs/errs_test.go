package errs

import (
	"fmt"
	"io/fs"
	"os"
	"testing"
)

func TestIs_WrappedError_MatchesOnlyItsType(t *testing.T) {
	wrapped := fmt.Errorf("reading: %w", &fs.PathError{Err: fs.ErrNotExist})
	actual := [...]bool{Is[*fs.PathError](wrapped), Is[*os.LinkError](wrapped), Is[*fs.PathError](nil)}
	if expected := [...]bool{true, false, false}; actual != expected {
		t.Errorf("Is() for the wrapped type, another type and nil = %v, expected %v", actual, expected)
	}
}
