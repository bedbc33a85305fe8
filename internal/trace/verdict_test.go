package trace

import (
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/render"
	"syncd/internal/state"
	"syncd/internal/verify"
)

// newEntry returns an entry that the ledger's own transitions have brought to status.
func newEntry(t *testing.T, status ledger.Status) ledger.Entry {
	t.Helper()
	var entry ledger.Entry
	if status == ledger.Unknown {
		return entry
	}
	entry.Observe(ledger.Observation{Digest: ledger.NewDigest(1), BeforeStart: status == ledger.Skipped})
	if status != ledger.Skipped {
		entry.MarkQueued(1)
	}
	switch status {
	case ledger.Delivered, ledger.Filtered, ledger.Deleted:
		completed := &ledger.Record{Filtered: status == ledger.Filtered, Tombstone: status == ledger.Deleted}
		entry.Complete(completed, time.Now())
	case ledger.Rejected, ledger.Dropped:
		entry.Complete(&ledger.Record{Failure: &fault.Failure{}}, time.Now())
	case ledger.Invalidated:
		entry.Invalidate()
	}
	if status == ledger.Dropped {
		entry.Drop("")
	}
	if entry.Status() != status {
		t.Fatalf("status = %s, expected %s", entry.Status(), status)
	}
	return entry
}

// newVerdictInput returns the input for a row that is in the source, of a job that has run.
func newVerdictInput(entry ledger.Entry) verdictInput {
	return verdictInput{
		Trace: &Trace{Job: "accounts", Key: "7", Source: Source{RowCount: 1}, Ledger: Ledger{entry: entry}},
		spec: &config.Job{
			Poll: &config.Poll{Where: config.Text{Value: "active"}, Start: config.Text{Value: "2020-01-01"}},
			Steps: []*config.Step{
				{Name: "look-up", Accept: newText("id > 0")},
				{Name: "send", Commit: &config.Commit{}},
			},
		},
		summary: state.Summary{Definition: "digest"},
	}
}

func newText(value string) config.Text { return config.Text{Value: value, Pos: config.Pos{Line: 1}} }

func TestFormatVerdict(t *testing.T) {
	type option = func(*verdictInput)
	var (
		paused        = func(in *verdictInput) { in.summary.Paused = true }
		neverRun      = func(in *verdictInput) { in.summary.Definition = "" }
		watermark     = func(in *verdictInput) { in.spec.Poll.Watermark = []config.Text{{Value: "updated_at"}} }
		accept        = func(in *verdictInput) { in.spec.Steps[1].Accept = newText("!exists") }
		forEach       = func(in *verdictInput) { in.spec.Steps[1].ForEach = newText("tags") }
		noRow         = func(in *verdictInput) { in.Source = Source{} }
		sourceDown    = func(in *verdictInput) { in.Source = Source{Error: "connection refused"} }
		readOnce      = func(in *verdictInput) { in.Source = Source{ReadOnce: true} }
		where         = func(in *verdictInput) { in.Source.ExcludedBy = ExcludedByWhere }
		start         = func(in *verdictInput) { in.Source.ExcludedBy = ExcludedByStart }
		changed       = func(in *verdictInput) { in.Ledger.Changed = true }
		resend        = func(in *verdictInput) { in.Ledger.entry.RequestResend() }
		commitAccepts = func(in *verdictInput) { in.Steps = []verify.StepResult{{Step: "send", Writes: true}} }
		commitFails   = func(in *verdictInput) { in.Steps = []verify.StepResult{{Step: "send", Failure: "too long"}} }
	)
	missing := func(in *verdictInput) {
		in.spec.OnDelete = &config.OnDelete{}
		in.Ledger.entry.MarkMissing(time.Now())
	}
	withWrite := func(action Action) option {
		return func(in *verdictInput) { in.Ledger.Writes = []Write{{Action: action}} }
	}
	withReject := func(code string) option {
		return func(in *verdictInput) { in.Ledger.Reject = &render.RejectView{Step: "send", Code: code, Message: "m"} }
	}
	withFinding := func(state verify.State) option {
		return func(in *verdictInput) {
			in.Targets = append(in.Targets, &verify.Finding{Object: "Account", ID: "001", State: state})
		}
	}

	tests := map[string]struct {
		status   ledger.Status
		options  []option
		expected string
	}{
		"queued":            {ledger.Queued, nil, "queued; the next run processes it"},
		"queued for retry":  {ledger.Queued, []option{withReject("BAD")}, "queued; the next run processes it"},
		"queued and paused": {ledger.Queued, []option{paused}, "queued; the job is paused, and the first run after `syncd resume accounts` processes it"},

		"rejected":                       {ledger.Rejected, []option{withReject("BAD")}, "rejected in send: BAD: m"},
		"rejected and changed":           {ledger.Rejected, []option{withReject("BAD"), changed}, "changed since it was rejected; the next run reads it"},
		"rejected, changed and failing":  {ledger.Rejected, []option{withReject("BAD"), changed, commitFails}, "changed since it was rejected, but would fail in send: too long"},
		"rejected, changed and excluded": {ledger.Rejected, []option{withReject("BAD"), changed, where}, "rejected in send: BAD: m"},
		"in doubt and changed":           {ledger.Rejected, []option{withReject(ledger.CodeInDoubt), changed}, "rejected in send: IN_DOUBT: m"},
		"dropped":                        {ledger.Dropped, nil, "rejected and then dropped; it is sent again when it changes, or after `syncd resend accounts --key 7`"},

		"excluded by where":          {ledger.Unknown, []option{where}, "never sent: the job's where excludes it (active)"},
		"excluded after a write":     {ledger.Delivered, []option{where, withWrite(Updated)}, "no longer sent: the job's where excludes it (active)"},
		"excluded by start":          {ledger.Unknown, []option{start}, "never sent: it is older than the job's start (2020-01-01)"},
		"skipped":                    {ledger.Skipped, nil, "never sent: it existed before the job's start, and has not changed since"},
		"tombstone":                  {ledger.Deleted, []option{noRow}, "it left the source, and on_delete has run"},
		"pending delete":             {ledger.Delivered, []option{noRow, missing}, "it left the source; on_delete runs after its delay, or after approval if deletes are held, unless another row shares its record"},
		"no row":                     {ledger.Unknown, []option{noRow}, "never sent: the source has no row with this key"},
		"no row after a write":       {ledger.Delivered, []option{noRow, withWrite(Created)}, "no longer sent: the source has no row with this key"},
		"unknown, with source down":  {ledger.Unknown, []option{sourceDown}, "never sent: the job has read no record with this key"},
		"unknown, of a pushed job":   {ledger.Unknown, []option{readOnce}, "never sent: the job has read no record with this key"},
		"unread":                     {ledger.Unknown, nil, "not read yet; the next run reads it"},
		"unread, with a watermark":   {ledger.Unknown, []option{watermark}, "not read yet; the next run reads it if its watermark has moved, and `syncd --once --job accounts --sweep` does in any case"},
		"unread, before a first run": {ledger.Unknown, []option{watermark, neverRun}, "not read yet; the next run reads it"},
		"resend requested":           {ledger.Delivered, []option{resend}, "to be sent again; the next run reads it"},
		"invalidated":                {ledger.Invalidated, nil, "to be sent again; the next run reads it"},

		"filtered":                   {ledger.Filtered, nil, "filtered: no commit accepted it"},
		"filtered by accept":         {ledger.Filtered, []option{accept}, "filtered: send skipped it (accept: !exists)"},
		"filtered by for_each":       {ledger.Filtered, []option{accept, forEach, commitAccepts}, "filtered: send had no item for it (for_each: tags)"},
		"filtered, but accepted now": {ledger.Filtered, []option{accept, commitAccepts}, "filtered: send skipped it, but would accept it now; to send it, run `syncd resend accounts --key 7`"},

		"delivered, with no finding":   {ledger.Delivered, nil, "delivered"},
		"delivered, with source down":  {ledger.Delivered, []option{sourceDown, withFinding(verify.Exists)}, "delivered"},
		"delivered and agrees":         {ledger.Delivered, []option{withFinding(verify.Agrees)}, "delivered, and the target agrees"},
		"delivered and agrees in part": {ledger.Delivered, []option{withFinding(verify.Unchecked), withFinding(verify.Agrees)}, "delivered"},
		"delivered and differs":        {ledger.Delivered, []option{withFinding(verify.Agrees), withFinding(verify.Differs)}, "delivered, but Account 001 differs; `syncd verify accounts --repair` corrects it"},
		"delivered and changed":        {ledger.Delivered, []option{changed, withFinding(verify.Differs)}, "delivered, but the row or the job has changed since; the next run reads it"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			in := newVerdictInput(newEntry(t, test.status))
			for _, apply := range test.options {
				apply(&in)
			}
			actual := in.formatVerdict()
			if actual != test.expected {
				t.Errorf("verdict = %q, expected %q", actual, test.expected)
			}
		})
	}
}
