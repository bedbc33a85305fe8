package web

import (
	"encoding/hex"
	"math"
	"net/http"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/rejects"
	"syncd/internal/state"
)

// getReadLimit returns the number of rejects that the page may read.
func (r *pageRequest) getReadLimit() int {
	if r.isComplete() {
		return math.MaxInt
	}
	return quickReadLimit
}

// A rejectsView is the data of rejects.html.
type rejectsView struct {
	frame
	// Cause is zero on the list of all of a job's rejects.
	Cause state.CauseID
	// Count is the number of rejects of Cause, whatever Text is.
	Count   int
	Text    string
	Rows    []rejectRow
	NextURL string
}

// IsHold reports whether the rejects of Cause wait for approval.
func (v *rejectsView) IsHold() bool { return ledger.IsHoldCode(v.Cause.Code) }

// parseCause returns the parameters step and code. It is zero unless step is set.
func parseCause(r *http.Request) state.CauseID {
	if r.FormValue("step") == "" {
		return state.CauseID{}
	}
	return state.CauseID{Step: r.FormValue("step"), Code: r.FormValue("code")}
}

// isOfCause reports whether cause is zero, or has step and code.
func isOfCause(cause state.CauseID, step, code string) bool {
	return cause.Step == "" || cause.Step == step && cause.Code == code
}

// countRejects returns the number of rejects of cause, or of the job if cause is zero.
func (r *pageRequest) countRejects(cause state.CauseID) (int, error) {
	causes, err := r.state.ListRejectCauses(r.ctx, math.MaxInt32, 0)
	count := 0
	for _, c := range causes {
		if isOfCause(cause, c.Step, c.Code) {
			count += c.Count
		}
	}
	return count, err
}

// readRejects lists the rejects in key order. On the first page, one whose key is the search text comes first.
func readRejects(r *pageRequest) (view, error) {
	v := &rejectsView{
		frame: r.newFrame("rejects.html", "Rejects of "+r.spec.Name), Cause: parseCause(r.http), Text: r.getValue("q"),
	}
	afterKey, err := hex.DecodeString(r.getValue("after"))
	if err != nil {
		return nil, newRequestError(http.StatusBadRequest, "after must be hexadecimal")
	}
	if v.Count, err = r.countRejects(v.Cause); err != nil {
		return nil, err
	}
	exactKeys, err := r.state.ParseKeys(r.ctx, strings.TrimSpace(v.Text))
	if err != nil {
		return nil, err
	}
	exact, err := r.state.FindReject(r.ctx, exactKeys[0])
	if err != nil {
		return nil, err
	}
	if exact != nil && len(afterKey) == 0 && isOfCause(v.Cause, exact.Step, exact.Code) {
		v.Rows = append(v.Rows, newRejectRow(rejects.Reject{Reject: exact, Job: r.spec}))
	}
	return v, v.scanRows(r, record.Key(afterKey), exactKeys[0])
}

// scanRows appends the rejects after afterKey that match Text, except that of listedKey.
func (v *rejectsView) scanRows(r *pageRequest, afterKey, listedKey record.Key) error {
	words, remainingReads := rejects.SplitWords(v.Text), r.getReadLimit()
	scan := state.RejectScan{Cause: v.Cause, AfterKey: afterKey, Parts: rejects.SearchedParts}
	var matchedKeys []record.Key
	for stored, err := range r.state.ScanRejects(r.ctx, scan) {
		if err != nil {
			return err
		}
		remainingReads--
		if remainingReads < 0 {
			v.PendingText = "Searching the remaining rejects"
			break
		}
		if stored.Key == listedKey || !(rejects.Reject{Reject: stored}).ContainsWords(words) {
			continue
		}
		if len(v.Rows)+len(matchedKeys) == pageSize {
			v.NextURL = v.JobURL("rejects",
				"step", v.Cause.Step, "code", v.Cause.Code, "q", v.Text, "after", hex.EncodeToString([]byte(afterKey)))
			break
		}
		matchedKeys, afterKey = append(matchedKeys, stored.Key), stored.Key
	}
	return v.appendRows(r, matchedKeys)
}

// appendRows appends the rejects of keys, in key order.
func (v *rejectsView) appendRows(r *pageRequest, keys []record.Key) error {
	if len(keys) == 0 {
		return nil // ReadRejects would yield all.
	}
	for stored, err := range r.state.ReadRejects(r.ctx, keys...) {
		if err != nil {
			return err
		}
		v.Rows = append(v.Rows, newRejectRow(rejects.Reject{Reject: stored, Job: r.spec}))
	}
	return nil
}
