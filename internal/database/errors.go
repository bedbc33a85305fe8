package database

import (
	"errors"
	"regexp"
	"strings"

	"syncd/internal/config"
	"syncd/internal/fault"
)

// Codes of the faults that several engines have.
const (
	CodeDuplicate        = "DUPLICATE_KEY"
	codeForeignKey       = "FOREIGN_KEY"
	codeRequiredField    = "REQUIRED_FIELD_MISSING"
	codeRowRefused       = "ROW_REFUSED"
	codeRowTooLarge      = "ROW_TOO_LARGE"
	codeNumberTooPrecise = "NUMBER_TOO_PRECISE"
	codeLocked           = "LOCKED"
	codeUnavailable      = "DATABASE_UNAVAILABLE"
)

// An errorKind classifies an error from connecting or reading.
type errorKind uint8

const (
	kindUnclassified    errorKind = iota
	kindTransient                 // the same statement may succeed later
	kindLockTimeout               // the statement waited too long for a lock
	kindConnectionLimit           // the server allows no more connections
	kindAccessDenied              // the server refuses the credentials, the database name or the transport
)

func (k errorKind) isTransient() bool {
	return k == kindTransient || k == kindLockTimeout || k == kindConnectionLimit
}

// A StatementError reports that the server does not accept a statement as written.
type StatementError struct{ cause error }

// Error returns the server's message on one line.
func (e StatementError) Error() string { return strings.Join(strings.Fields(e.cause.Error()), " ") }

// A MissingValueError reports an insert that omitted a column which requires a value.
type MissingValueError struct {
	Column *TableColumn
	*fault.Fault
}

// Unwrap returns the server's error.
func (e MissingValueError) Unwrap() error { return e.Fault }

// A serverError is the classification of an error that the server reported for a lookup or a write.
type serverError struct {
	class         fault.Class
	code, message string
	// missingColumn names the column that lacked a value, if the server says.
	missingColumn string
}

func (e serverError) toFault() *fault.Fault {
	return &fault.Fault{Class: e.class, Code: e.code, Message: e.message}
}

// ClassifyError converts to a *fault.Fault an error from a use of db that wrote nothing. It returns nil for nil.
func (db *DB) ClassifyError(err error) error {
	if _, ok := errors.AsType[*fault.Fault](err); ok || err == nil {
		return err
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return fault.New(fault.Config, "", "%s", problems[0].Message)
	}
	if _, ok := errors.AsType[lockTimeoutError](err); ok {
		return &fault.Fault{Class: fault.LockConflict, Code: codeLocked, Message: err.Error()}
	}
	if dialect, ok := db.dialect.(WriteDialect); ok {
		if serverErr, ok := dialect.parseServerError(err); ok {
			return serverErr.toFault()
		}
	}
	return &fault.Fault{Class: fault.Transient, Code: codeUnavailable, Message: err.Error()}
}

func isConfigError(err error) bool {
	_, ok := errors.AsType[config.Problems](err)
	return ok
}

// findSubmatch returns the text of pattern's first group in message, or "" if pattern does not match.
func findSubmatch(pattern *regexp.Regexp, message string) string {
	match := pattern.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	return match[1]
}
