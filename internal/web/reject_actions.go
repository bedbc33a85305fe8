package web

import (
	"net/http"
	"strconv"
	"strings"

	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A rejectSelection is the rejects that the parameter key, or else step and code, select. Without any, it is all.
type rejectSelection struct {
	selector job.RejectSelector
	count    int
	// description is a noun phrase, and url the page that shows the rejects.
	description, url string
	// code is that of the selected rejects, or "" if they may differ.
	code string
}

func (r *pageRequest) selectRejects() (rejectSelection, error) {
	cause := parseCause(r.http)
	if !r.http.Form.Has("key") {
		count, err := r.countRejects(cause)
		description := formatCount(count, "reject") + " of " + r.spec.Name
		if cause.Step != "" {
			description += " with " + cause.Code + " in " + cause.Step
		}
		return rejectSelection{
			selector: job.RejectSelector{Step: cause.Step, Code: cause.Code}, count: count, code: cause.Code,
			description: description, url: formatJobURL(r.spec.Name, "rejects", "step", cause.Step, "code", cause.Code),
		}, err
	}
	key, err := r.parseKey()
	if err != nil {
		return rejectSelection{}, err
	}
	selection := rejectSelection{
		selector:    job.RejectSelector{Keys: []record.Key{key}},
		description: "key " + key.String() + " of " + r.spec.Name, url: formatRecordURL(r.spec.Name, key.String()),
	}
	reject, err := r.state.FindReject(r.ctx, key)
	if reject != nil {
		selection.count, selection.code = 1, reject.Code
	}
	return selection, err
}

// confirmRejectChange returns the confirmation of verb. doubtText replaces text for one insert in doubt.
func (r *pageRequest) confirmRejectChange(verb, text, doubtText string) (*confirmationView, error) {
	selection, err := r.selectRejects()
	if ledger.IsInDoubt(selection.code) && selection.selector.Keys != nil {
		text = doubtText
	}
	v := r.newConfirmation(verb+" "+selection.description+"?", verb, text)
	if selection.count == 0 {
		v = r.newConfirmation("No such reject", "", "It has been delivered or dropped since.")
	}
	v.CancelURL, v.HiddenFields = selection.url, map[string]string{"count": strconv.Itoa(selection.count)}
	return v, err
}

func confirmRetry(r *pageRequest) (view, error) {
	return r.confirmRejectChange("Retry",
		"The job runs, and sends the rows as the source has them now. A row whose cause remains is rejected again.",
		"The target may already have this record. Look there first: if it does, a retry creates a duplicate.")
}

func confirmDrop(r *pageRequest) (view, error) {
	text := "Dropping erases the reject, and changes nothing in the target. The row is sent again only when it changes."
	if r.spec.IsSourceReadOnce() {
		text = "Dropping erases the only copy that syncd has of the row. It is sent only if it is delivered again."
	}
	v, err := r.confirmRejectChange("Drop", text,
		"Drop this reject only if the target has the record. If it does not, the record is never created.")
	v.IsDestructive = true
	return v, err
}

func performRetry(r *pageRequest) (actionResult, error) {
	selection, err := r.selectRejects()
	if err != nil {
		return actionResult{}, err
	}
	counts, err := job.RetryRejects(r.ctx, r.state, selection.selector)
	result := actionResult{notice: describeRejectCounts(counts, "due for a retry")}
	if err == nil && counts.Changed > 0 {
		result, err = r.requestRun(result.notice)
	}
	result.nextURL = selection.url
	return result, err
}

func performDrop(r *pageRequest) (actionResult, error) {
	confirmedCount, err := r.parseNumber("count")
	if err != nil {
		return actionResult{}, err
	}
	selection, err := r.selectRejects()
	if err != nil {
		return actionResult{}, err
	}
	if int64(selection.count) > confirmedCount {
		return actionResult{}, newRequestError(http.StatusConflict,
			"Nothing was dropped: %d were confirmed, and there are now %d. Look at the rejects again.",
			confirmedCount, selection.count)
	}
	counts, err := job.DropRejects(r.ctx, r.state, selection.selector)
	if err != nil {
		return actionResult{}, err
	}
	result := actionResult{describeRejectCounts(counts, "dropped"), selection.url}
	return result, job.UpdateHoldProblems(r.ctx, r.state, r.spec.Name)
}

// describeRejectCounts returns a sentence for Changed, and one for each kind of reject that was skipped.
func describeRejectCounts(counts job.RejectCounts, outcome string) string {
	sentences := []string{formatCount(counts.Changed, "reject") + " " + outcome + "."}
	addSkipped := func(count int, reason string) {
		if count > 0 {
			sentences = append(sentences, "Skipped "+formatNumber(count)+" "+reason+".")
		}
	}
	addSkipped(counts.LeftInDoubt, "in doubt; decide about each on its own page")
	addSkipped(counts.LeftMissing, "without a source row; retry each from its own page")
	addSkipped(counts.LeftHeld, "held for approval")
	addSkipped(counts.LeftQueued, "already queued for a retry")
	return strings.Join(sentences, " ")
}
