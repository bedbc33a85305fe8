package web

import (
	"math"
	"net/http"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/rejects"
	"syncd/internal/render"
	"syncd/internal/trace"
)

// A recordView is the data of record.html.
type recordView struct {
	frame
	Key string
	// Status is a ledger.Status.String.
	Status string
	// Reject is nil if the key has none.
	Reject *rejectRow
	// Parent is the missing parent of Reject, and Root the furthest rejected ancestor beyond it. Either may be nil.
	Parent *rejects.Parent
	Root   *rejects.Reject
	// Trace is nil on a partial page. Its Changes are ordered newest first.
	Trace *trace.Trace
	Links []recordLink
}

// A recordLink is the page of a record in its target's user interface.
type recordLink struct{ Connection, Object, ID, URL string }

// A rejectRow is a reject as the pages show it.
type rejectRow struct {
	render.RejectView
	// Field is the result of rejects.Reject.FindField.
	Field  string
	Cells  []cell
	IsHeld bool
}

// FormatRetry returns when the reject is retried, with a time in the daemon's time zone.
func (r rejectRow) FormatRetry() string {
	if r.IsHeld {
		return "after approval"
	}
	if dueAt, err := time.Parse(time.RFC3339, r.Retry); err == nil {
		return formatTime(dueAt)
	}
	return r.RejectView.FormatRetry()
}

func newRejectRow(reject rejects.Reject) rejectRow {
	return rejectRow{
		RejectView: render.NewRejectView(reject.Job.Name, reject.Reject), Field: reject.FindField(),
		Cells:  newRejectSample(reject.Reject).Row,
		IsHeld: ledger.IsHoldCode(reject.Code),
	}
}

// parseKey returns the key in the parameter key, which may be empty text.
func (r *pageRequest) parseKey() (record.Key, error) {
	keys, err := r.state.ParseKeys(r.ctx, r.getValue("key"))
	return keys[0], err
}

func readRecord(r *pageRequest) (view, error) {
	v := &recordView{Key: r.getValue("key")}
	if !r.http.Form.Has("key") {
		return nil, newRequestError(http.StatusBadRequest, "the URL needs the parameter key")
	}
	v.frame = r.newFrame("record.html", "Key "+v.Key+" of "+r.spec.Name)
	if r.isComplete() {
		if err := v.readTrace(r); err != nil {
			return nil, err
		}
	} else {
		v.PendingText = "Reading the source and the target"
	}
	return v, v.readState(r)
}

// readTrace sets Trace and Links, and replaces Key with the source's spelling.
func (v *recordView) readTrace(r *pageRequest) (err error) {
	if v.Trace, err = r.traceKey(r.ctx, v.Key); err != nil {
		return err
	}
	v.Key = v.Trace.Key
	slices.Reverse(v.Trace.Changes)
	if v.Trace.TargetError != "" {
		return nil
	}
	for _, write := range v.Trace.Ledger.Writes {
		if write.Action != trace.Deleted {
			v.addLink(r, write.Step, write.ID)
		}
	}
	for _, finding := range v.Trace.Targets {
		v.addLink(r, finding.Step, finding.ID)
	}
	return nil
}

// addLink adds the link to the record that the named step writes, if its target has a page for it.
func (v *recordView) addLink(r *pageRequest, stepName, id string) {
	if id == "" || slices.ContainsFunc(v.Links, func(link recordLink) bool { return link.ID == id }) {
		return
	}
	for _, step := range r.spec.Steps {
		if step.Name != stepName || step.Commit == nil {
			continue
		}
		target, err := r.backend.runner.Connections.OpenTarget(step.Commit.To)
		if err != nil || target.Capabilities().FindRecordURL == nil {
			return
		}
		url, err := target.Capabilities().FindRecordURL(r.ctx, step.Commit.Object.Value, id)
		if err == nil && url != "" {
			v.Links = append(v.Links, recordLink{step.Commit.To.Name, redact.String(step.Commit.Object.Value), id, url})
		}
	}
}

// readState sets Status and Reject and, on a complete page, Parent and Root.
func (v *recordView) readState(r *pageRequest) error {
	keys, err := r.state.ParseKeys(r.ctx, v.Key)
	if err != nil {
		return err
	}
	entries, err := r.state.ReadEntries(r.ctx, keys)
	if err != nil {
		return err
	}
	v.Status = entries[0].Status().String()
	stored, err := r.state.FindReject(r.ctx, keys[0])
	if stored == nil || err != nil {
		return err
	}
	reject := rejects.Reject{Reject: stored, Job: r.spec}
	v.Reject = new(newRejectRow(reject))
	if !r.isComplete() {
		return nil
	}
	graph := rejects.NewGraph(r.backend.runner, math.MaxInt)
	if v.Parent, err = graph.FindParent(r.ctx, reject); err != nil || v.Parent == nil || v.Parent.Reject == nil {
		return err
	}
	v.Root, err = graph.FindRoot(r.ctx, *v.Parent.Reject)
	return err
}
