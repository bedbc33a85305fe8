// Package fault classifies errors by the action that they require, so that the scheduler can handle an
// error from any source or target without parsing its text.
package fault

import (
	"errors"
	"fmt"
	"time"

	"syncd/internal/redact"
)

// A Class says how to handle a Fault. It applies to one record if the Fault is that record's result,
// and to all the records of a request if the request returns it.
type Class uint8

const (
	// Fatal ends the run and leaves the queue unchanged: the target cannot continue, and no record is
	// the cause. An error that is not a Fault has this class.
	Fatal Class = iota
	// Config is like Fatal, but needs a change of config, credentials or permissions.
	Config
	// Quota is like Fatal, but ends when the API quota resets.
	Quota
	// Reject fails the record. A request that is rejected as a whole is split to find the invalid
	// record.
	Reject
	// MissingParent is like Reject, but the cause is a parent record that may still be written.
	MissingParent
	// SplitBatch means that nothing was applied and a smaller batch may succeed.
	SplitBatch
	// LockConflict means that nothing was applied because another writer had locked a row.
	LockConflict
	// Transient means that nothing was applied and the same request may succeed later.
	Transient
	// Indeterminate means that a write's outcome is unknown: it may have been applied, or may still be. A read
	// that fails with this class is retried.
	Indeterminate
)

// A Fault is an error with a class.
type Fault struct {
	Class Class
	// Code is a short, stable name for the cause, such as STRING_TOO_LONG.
	Code string
	// Message says what is wrong and, if an operator can act, the remedy.
	Message string
	// RetryAfter is the minimum delay before a retry, or zero if it is unknown.
	RetryAfter time.Duration
	// IsServerError is true for HTTP 500, which the content of the request may have caused.
	IsServerError bool
	// HasEnded is true if the target itself reported that it has stopped processing the request. A write of class
	// Indeterminate may then have been applied, but cannot be applied later.
	HasEnded bool
}

// New returns a Fault whose message is formatted as by fmt.Sprintf.
func New(class Class, code, format string, args ...any) *Fault {
	return &Fault{Class: class, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string {
	if f.Code == "" {
		return redact.String(f.Message)
	}
	return f.Code + ": " + redact.String(f.Message)
}

// Classify returns the Fault in err's chain, or otherwise one of class Fatal with err's text. Its Message is
// redacted. It returns nil for nil.
func Classify(err error) *Fault {
	if err == nil {
		return nil
	}
	f, ok := errors.AsType[*Fault](err)
	if !ok {
		return &Fault{Message: redact.String(err.Error())}
	}
	message := redact.String(f.Message)
	if message == f.Message {
		return f
	}
	redacted := *f
	redacted.Message = message
	return &redacted
}

// Is reports whether err is non-nil and has the given class.
func Is(err error, class Class) bool { return err != nil && Classify(err).Class == class }

// MarkNotApplied returns err, changing the class Indeterminate to Transient. It is for the error of an
// earlier request, such as a lookup, that kept a write from being sent.
func MarkNotApplied(err error) error {
	if !Is(err, Indeterminate) {
		return err
	}
	notApplied := *Classify(err)
	notApplied.Class = Transient
	return &notApplied
}

// A Failure is the reason that a record failed, as later steps and the list of rejects report it.
type Failure struct {
	Step    string `json:"step"`
	Code    string `json:"code"`
	Message string `json:"message"`
}
