package web

import (
	"errors"
	"fmt"
	"net/http"

	"syncd/internal/render"
)

// A response is fully buffered before it is sent, so a slow client holds no lock.
type response struct {
	status      int
	contentType string
	location    string
	cookie      *http.Cookie
	body        []byte
}

func newJSONResponse(status int, value any) response {
	body, err := render.MarshalJSON(value)
	if err != nil {
		return newUnavailableResponse(err) // Its map of strings always encodes, which ends the recursion.
	}
	return response{status: status, contentType: "application/json", body: append(body, '\n')}
}

// newErrorResponse returns a response with the body {"error": message}.
func newErrorResponse(status int, format string, args ...any) response {
	return newJSONResponse(status, map[string]string{"error": fmt.Sprintf(format, args...)})
}

// newUnavailableResponse returns a 503 for an error on the server's side, such as an unreachable state.
func newUnavailableResponse(err error) response {
	return newErrorResponse(http.StatusServiceUnavailable, "%v", err)
}

// A requestError is an error that the request has caused.
type requestError struct {
	status  int
	message string
}

func newRequestError(status int, format string, args ...any) error {
	return requestError{status, fmt.Sprintf(format, args...)}
}

func (e requestError) Error() string { return e.message }

// findErrorStatus returns the status of a requestError, and 503 for any other error.
func findErrorStatus(err error) int {
	if requestErr, ok := errors.AsType[requestError](err); ok {
		return requestErr.status
	}
	return http.StatusServiceUnavailable
}

func (r response) writeTo(w http.ResponseWriter) {
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	if r.cookie != nil {
		http.SetCookie(w, r.cookie)
	}
	w.Header().Set("Content-Type", r.contentType)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // An error means that the client has disconnected.
}
