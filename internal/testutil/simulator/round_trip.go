package simulator

import (
	"io"
	"net/http"
	"net/http/httptest"
)

// RoundTrip implements [http.RoundTripper] by serving req in the calling goroutine, without a socket. It returns
// [io.ErrUnexpectedEOF] for a dropped connection.
func (in *Instance) RoundTrip(req *http.Request) (response *http.Response, err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it likewise
			err = io.ErrUnexpectedEOF
		} else if cause != nil {
			panic(cause)
		}
	}()
	req = req.Clone(req.Context())
	if req.Body == nil {
		req.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	in.ServeHTTP(recorder, req)
	response = recorder.Result()
	response.Request = req
	return response, nil
}
