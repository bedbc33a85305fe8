package salesforce

import (
	"fmt"
	"strings"
	"testing"

	"syncd/internal/fault"
)

func TestRequestErrors(t *testing.T) {
	for _, c := range []struct {
		status        int
		code, message string
		class         fault.Class
	}{
		{403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.", fault.Quota},
		{403, "REQUEST_LIMIT_EXCEEDED", "ConcurrentRequests (Concurrent API Requests) Limit exceeded.", fault.Transient},
		{400, "SOMETHING_NEW", "ConcurrentPerOrgLongTxn Limit exceeded", fault.Transient},
		{401, "INVALID_SESSION_ID", "This session is not valid for use with the REST API", fault.Config},
		{403, "INSUFFICIENT_ACCESS", "no", fault.Config},
		{404, "NOT_FOUND", "Provided external ID field does not exist", fault.Config},
		{410, "GONE", "retired", fault.Config},
		{400, "JSON_PARSER_ERROR", "Cannot deserialize instance of date from VALUE_STRING value Too many batch retries", fault.Reject},
		{400, "MALFORMED_QUERY", "unexpected token", fault.Config},
		{400, "INVALID_TYPE", "sObject type 'X' is not supported", fault.Config},
		{400, "INVALID_FIELD_FOR_INSERT_UPDATE", "Unable to create/update fields: Name", fault.Reject},
		{400, "QUERY_TIMEOUT", "Your query request was running for too long.", fault.SplitBatch},
		{500, "UNKNOWN_EXCEPTION", "An unexpected error occurred", fault.Transient},
		{503, "SERVER_UNAVAILABLE", "maintenance", fault.Transient},
	} {
		f := classifyResponse(c.status, fmt.Appendf(nil, `[{"errorCode":%q,"message":%q}]`, c.code, c.message))
		if f == nil || f.Class != c.class || f.Code != c.code || f.HasEnded != (c.status == 500) {
			t.Errorf("%+v: %#v", c, f)
		}
	}
}

func TestRecordErrors(t *testing.T) {
	for errorText, class := range map[string]fault.Class{
		"UNABLE_TO_LOCK_ROW:unable to obtain exclusive access to this record:--":                                fault.LockConflict,
		"CANNOT_EXECUTE_FLOW_TRIGGER:This error occurred: UNABLE_TO_LOCK_ROW: try again:--":                     fault.LockConflict,
		"CANNOT_EXECUTE_FLOW_TRIGGER:We can't save this record:--":                                              fault.SplitBatch,
		"CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY:T: System.LimitException: Apex CPU time limit exceeded:--":        fault.SplitBatch,
		"TOO_MANY_APEX_REQUESTS:busy:--":                                                                        fault.Transient,
		"ALL_OR_NONE_OPERATION_ROLLED_BACK:rolled back:--":                                                      fault.Transient,
		"STORAGE_LIMIT_EXCEEDED:storage limit exceeded:--":                                                      fault.Fatal,
		"INVALID_FIELD:No such column 'X' on sobject of type Contact:--":                                        fault.Config,
		"INVALID_FIELD:Foreign key external ID: No such column not found for field F in entity Account:--":      fault.MissingParent,
		"INVALID_FIELD:Failed to deserialize field at col 3. Due to, 'x' is not a valid xsd:date:CloseDate --":  fault.Reject,
		"STRING_TOO_LONG:Name: data value too large: UNABLE_TO_LOCK_ROW Too many batch retries (max=5):Name --": fault.Reject,
		"INVALID_FIELD_FOR_INSERT_UPDATE:Unable to create/update fields:Name --":                                fault.Reject,
		"INVALID_TYPE:invalid type:--":                                                                          fault.Reject,
		"FEATURENOTENABLED:not for this record type:--":                                                         fault.Reject,
		"ENTITY_IS_DELETED:entity is deleted:--":                                                                fault.Reject,
		"AN_UNKNOWN_CODE:some message:--":                                                                       fault.Reject,
		"no code at all":                                                                                        fault.Reject,
	} {
		f := parseBulkError(errorText).classify()
		if f.Class != class {
			t.Errorf("%s: fault = %#v, expected class %d", errorText, f, class)
		}
	}
}

func TestMessageNamesTheFieldAndEveryError(t *testing.T) {
	f := classifyErrors([]apiError{
		parseBulkError("FIELD_CUSTOM_VALIDATION_EXCEPTION:Use the form: 555-0100:Phone --"),
		{StatusCode: "INVALID_EMAIL_ADDRESS", Message: "Email: invalid\nemail address", Fields: []string{"Email"}},
	})
	const expected = "FIELD_CUSTOM_VALIDATION_EXCEPTION: Phone: Use the form: 555-0100; " +
		"INVALID_EMAIL_ADDRESS: Email: invalid email address"
	if f.Error() != expected {
		t.Errorf("error = %q, expected %q", f, expected)
	}
}

func FuzzErrors(f *testing.F) {
	f.Add(`[{"errorCode":"X","message":"m","fields":["a"]},{}]`)
	f.Add("CODE:a:b:Name --")
	f.Fuzz(func(t *testing.T, text string) {
		actual := classifyResponse(400, []byte(text))
		if actual != nil && (actual.Code == "" || actual.Class == fault.Indeterminate) {
			t.Errorf("classifyResponse = %#v", actual)
		}
		actual = parseBulkError(text).classify()
		if actual.Code == "" || strings.ContainsAny(actual.Code, ": \n") {
			t.Errorf("parseBulkError = %#v", actual)
		}
	})
}
