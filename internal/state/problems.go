package state

import (
	"context"
	"slices"
	"time"
)

// A Problem is a condition of a job that lasts until its cause has ended.
type Problem struct {
	Code    string    `json:"code"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// ListProblems returns the job's stored problems, the oldest first.
func (j *Job) ListProblems(ctx context.Context) ([]Problem, error) {
	var rows []struct {
		Code    string `db:"code"`
		Message string `db:"message"`
		Since   millis `db:"since"`
	}
	err := j.read(ctx, func(t *tx) error {
		return t.list(&rows, `SELECT code, message, since FROM problems WHERE job = ? ORDER BY since, code`, t.job)
	})
	var problems []Problem
	for _, row := range rows {
		problems = append(problems, Problem{Code: row.Code, Message: row.Message, Since: row.Since.time()})
	}
	return problems, err
}

// ReadProblem returns the stored problem with the given code, or the zero Problem.
func (j *Job) ReadProblem(ctx context.Context, code string) (Problem, error) {
	problems, err := j.ListProblems(ctx)
	index := slices.IndexFunc(problems, func(p Problem) bool { return p.Code == code })
	if index < 0 {
		return Problem{}, err
	}
	return problems[index], nil
}

// SetProblem stores a problem. If one with the same code is stored, it keeps its Since.
// The caller has redacted message.
func (j *Job) SetProblem(ctx context.Context, code, message string) error {
	return j.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO problems (job, code, message, since) VALUES (?, ?, ?, ?)
			ON CONFLICT (job, code) DO UPDATE SET message = excluded.message
			WHERE problems.message <> excluded.message`,
			t.job, code, sanitizeText(message), toMillis(time.Now()))
	})
}

// ClearProblems deletes the problems with the given codes. If there are none, it begins no write transaction.
func (j *Job) ClearProblems(ctx context.Context, codes ...string) error {
	problems, err := j.ListProblems(ctx)
	for _, problem := range problems {
		if err == nil && slices.Contains(codes, problem.Code) {
			err = j.write(ctx, func(t *tx) error {
				return t.exec(`DELETE FROM problems WHERE job = ? AND code = ?`, t.job, problem.Code)
			})
		}
	}
	return err
}
