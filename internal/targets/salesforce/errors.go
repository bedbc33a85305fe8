package salesforce

import (
	"cmp"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/targets/httpapi"
)

// An apiError is an error as Salesforce reports it: with ErrorCode for a
// request, and with StatusCode for a record.
type apiError struct {
	ErrorCode  string   `json:"errorCode"`
	StatusCode string   `json:"statusCode"`
	Message    string   `json:"message"`
	Fields     []string `json:"fields"`
}

func (e apiError) code() string { return cmp.Or(e.StatusCode, e.ErrorCode) }

// classify applies the first of errorRules that matches e. The default class is Reject.
func (e apiError) classify() *fault.Fault {
	f := &fault.Fault{Class: fault.Reject, Code: e.code(), Message: httpapi.TruncateMessage(e.Message)}
	fields := strings.Join(e.Fields, ", ")
	if !strings.Contains(f.Message, fields) {
		f.Message = fields + ": " + f.Message
	}
	i := slices.IndexFunc(errorRules, func(rule errorRule) bool { return rule.matches(e) })
	if i < 0 {
		return f
	}
	rule := errorRules[i]
	f.Class = rule.class
	if rule.remedy != "" {
		f.Message = strings.TrimSuffix(f.Message, ".") + "; " + rule.remedy
	}
	return f
}

// classifyErrors joins one or more errors into a fault. The first that is not a Reject
// determines the class and code, since the record may succeed once its cause is gone.
func classifyErrors(apiErrors []apiError) *fault.Fault {
	joined := apiErrors[0].classify()
	for _, e := range apiErrors[1:] {
		next := e.classify()
		if joined.Class == fault.Reject && next.Class != fault.Reject {
			joined, next = next, joined
		}
		joined.Message = httpapi.TruncateMessage(joined.Message + "; " + next.Error())
	}
	return joined
}

// classifyResponse classifies a response whose status is not 2xx. It returns nil
// if the status alone is to decide.
func classifyResponse(status int, body []byte) *fault.Fault {
	var apiErrors []apiError
	err := json.Unmarshal(body, &apiErrors, lenientJSON)
	if err != nil || len(apiErrors) == 0 || apiErrors[0].ErrorCode == "" {
		return nil //nolint:nilerr // The result classifies the response; it does not report a failure to parse it.
	}
	f := classifyErrors(apiErrors)
	switch {
	case status == http.StatusUnauthorized && f.Class != fault.Config:
		return nil
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		if f.Class != fault.Quota {
			f.Class = fault.Transient
		}
		// Only the application sends this status with an errorCode. A gateway may give up while it still works.
		f.HasEnded = status == http.StatusInternalServerError
		return f
	case f.Class != fault.Reject || status == http.StatusBadRequest:
		return f
	case status == http.StatusForbidden || status == http.StatusNotFound:
		return fault.New(fault.Config, f.Code, "%s; check the user's access to the object and its fields", f.Message)
	case status == http.StatusGone:
		return fault.New(fault.Config, f.Code, "%s; raise api_version", f.Message)
	}
	return nil
}

// hasCode reports whether err is a fault with one of codes.
func hasCode(err error, codes ...string) bool {
	return err != nil && slices.Contains(codes, fault.Classify(err).Code)
}

func isNotFound(err error) bool { return hasCode(err, "NOT_FOUND", "HTTP_404", "INVALID_TYPE") }

// escalateRecordFault makes Fatal a fault whose class would fail or split records.
// It is for the error of a request that no single record can have caused.
func escalateRecordFault(err error) error {
	f := fault.Classify(err)
	if f != nil && (f.Class == fault.Reject || f.Class == fault.MissingParent || f.Class == fault.SplitBatch) {
		return &fault.Fault{Class: fault.Fatal, Code: f.Code, Message: f.Message}
	}
	return err
}
