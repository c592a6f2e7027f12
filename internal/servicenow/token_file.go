package servicenow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"golang.org/x/oauth2"

	"github.com/nowlimits/terraform-provider-servicenow/internal/charset"
)

// tokenFile is the path of a file in which an external process maintains a valid token.
type tokenFile string

// newFileSource returns a token source for path. It reads the file once, so that an invalid path fails before any
// request. Later read errors are retried, because the file may be partially written.
func newFileSource(path string) (sourceFactory, error) {
	file := tokenFile(path)
	_, err := file.Token()
	if err != nil {
		return nil, err
	}
	return func(context.Context) oauth2.TokenSource { return file }, nil
}

// Token returns the token in the file. Its errors omit the path, which may be a token assigned to the wrong setting.
func (f tokenFile) Token() (*oauth2.Token, error) {
	content, err := os.ReadFile(string(f))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("access_token_file cannot be read: %w", err)
	}
	token := trimToken(string(charset.Decode(content)))
	if token == "" {
		return nil, errors.New("access_token_file is empty")
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("access_token_file must contain only one token, on one line")
	}
	return &oauth2.Token{AccessToken: token}, nil
}
