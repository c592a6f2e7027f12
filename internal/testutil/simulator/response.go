package simulator

import (
	"encoding/json"
	"net/http"
)

// Response is a buffered HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

func newJSONResponse(status int, body any) Response {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return Response{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: encoded}
}

func newResultResponse(status int, value any) Response {
	return newJSONResponse(status, map[string]any{"result": value})
}

// NewErrorResponse returns a response with a ServiceNow error body. An empty detail is encoded as null.
func NewErrorResponse(status int, message, detail string) Response {
	errorBody := map[string]any{"message": message, "detail": nil}
	if detail != "" {
		errorBody["detail"] = detail
	}
	return newJSONResponse(status, map[string]any{"error": errorBody, "status": "failure"})
}
