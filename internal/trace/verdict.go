package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/ledger"
	"syncd/internal/state"
	"syncd/internal/verify"
)

// A verdictInput is a Trace with the config and the state of its job.
type verdictInput struct {
	*Trace
	spec    *config.Job
	summary state.Summary
	// isEdited is true if the job has not run with its current definition.
	isEdited bool
}

// formatVerdict returns the Trace's Verdict. The cases are in order of precedence.
func (in verdictInput) formatVerdict() string {
	entry, source := &in.Ledger.entry, &in.Source
	status := entry.Status()
	notSent := "never sent"
	if slices.ContainsFunc(in.Ledger.Writes, func(w Write) bool { return w.Action == Created || w.Action == Updated }) {
		notSent = "no longer sent"
	}
	isAwaitingDelete := in.spec.OnDelete != nil && !entry.MissingSince().IsZero() && !entry.IsTombstone() &&
		(source.RowCount == 0 || source.ExcludedBy == ExcludedByWhere && in.spec.OnDelete.Excluded)
	switch {
	case status == ledger.Queued:
		return "queued; " + in.describeNextRun() + " processes it"
	case in.Ledger.Reject != nil:
		return in.describeReject()
	case isAwaitingDelete:
		return "it left the source; on_delete runs after its delay, or after approval if deletes are held, " +
			"unless another row shares its record"
	case source.ExcludedBy == ExcludedByWhere:
		return fmt.Sprintf("%s: the job's where excludes it (%s)", notSent, in.spec.Poll.Where.Value)
	case source.ExcludedBy == ExcludedByStart:
		return fmt.Sprintf("%s: it is older than the job's start (%s)", notSent, in.spec.Poll.Start.Value)
	case status == ledger.Deleted:
		return "it left the source, and on_delete has run"
	case source.RowCount == 0 && source.Error == "" && !source.ReadOnce:
		return notSent + ": the source has no row with this key"
	case status == ledger.Unknown && source.RowCount == 0:
		return "never sent: the job has read no record with this key"
	case status == ledger.Unknown:
		return "not read yet; " + in.describeNextRead()
	case entry.IsResendRequested() && source.ReadOnce:
		return "to be sent again on redelivery; drop its file or push it again" + in.describeFinalInserts()
	case entry.IsResendRequested() || status == ledger.Invalidated:
		return "to be sent again; " + in.describeNextRun() + " reads it" + in.describeFinalInserts()
	case in.Ledger.Changed:
		return fmt.Sprintf("%s, but the row or the job has changed since; %s", status, in.describeNextRead()) +
			in.describeFinalInserts()
	case status == ledger.Skipped:
		return "never sent: it existed before the job's start, and has not changed since"
	case status == ledger.Dropped:
		return "rejected and then dropped; it is sent again when it changes, or after " + in.formatResendCommand("") +
			in.describeFinalInserts()
	}
	return in.describeCompleted()
}

// describeReject returns the verdict for a key that has a reject.
func (in verdictInput) describeReject() string {
	reject := in.Ledger.Reject
	// A changed row replaces the reject, unless that is in doubt or the job no longer reads the row.
	isOutdated := in.Ledger.Changed && !ledger.IsInDoubt(reject.Code) && in.Source.ExcludedBy == ""
	if !isOutdated && ledger.IsHoldCode(reject.Code) {
		return fmt.Sprintf("held in %s: %s: %s; `syncd approve %s` releases it",
			reject.Step, reject.Code, reject.Message, in.Job)
	}
	if !isOutdated {
		return fmt.Sprintf("rejected in %s: %s: %s", reject.Step, reject.Code, reject.Message)
	}
	for _, result := range in.Steps {
		if result.Failure != "" {
			return fmt.Sprintf("changed since it was rejected, but would fail in %s: %s", result.Step, result.Failure)
		}
	}
	return "changed since it was rejected; " + in.describeNextRead()
}

// describeCompleted returns the verdict for a delivered or filtered row that has not changed since.
func (in verdictInput) describeCompleted() string {
	allAgree := len(in.Targets) > 0
	for _, finding := range in.Targets {
		if finding.IsDifference() || finding.IsTargetEdit() {
			return fmt.Sprintf("delivered, but %s; %s", finding.Summary(), in.describeRemedy(finding))
		}
		allAgree = allAgree && finding.State == verify.Agrees
	}
	switch {
	case in.Ledger.entry.Status() == ledger.Filtered:
		return "filtered: " + in.describeFilterReasons()
	case allAgree:
		return "delivered, and the target agrees"
	}
	return "delivered"
}

// describeRemedy says how to correct a difference.
func (in verdictInput) describeRemedy(finding *verify.Finding) string {
	isFinalInsert := in.hasFinalInsert(finding.Step)
	switch {
	case finding.State == verify.Outdated:
		return "correct the record or, if the key was reused, create another with " +
			in.formatResendCommand(reinsertFlag)
	case in.Source.ReadOnce && isFinalInsert:
		return "it is created again after " + in.formatResendCommand(reinsertFlag)
	case in.Source.ReadOnce:
		return "it is sent again after " + in.formatResendCommand("")
	case finding.IsDifference() && !finding.IsRepairable():
		return finding.Reason
	}
	remedy := fmt.Sprintf("`syncd verify %s --repair` corrects it", in.Job)
	if finding.IsTargetEdit() {
		remedy = fmt.Sprintf("`syncd verify %s --repair --key %s` reverts that", in.Job, in.quoteKey())
	}
	if in.summary.Paused {
		remedy += fmt.Sprintf(", after `syncd resume %s`", in.Job)
	}
	if in.isEdited && in.Source.Error == "" {
		remedy += ", once the edited job has run"
	}
	return remedy
}

func (in verdictInput) hasFinalInsert(stepName string) bool {
	return slices.ContainsFunc(in.Ledger.Writes, func(w Write) bool { return w.Step == stepName && w.isFinalInsert })
}

// describeFinalInserts returns a clause for a row with an insert that is not repeated, or else "".
func (in verdictInput) describeFinalInserts() string {
	index := slices.IndexFunc(in.Ledger.Writes, func(w Write) bool { return w.isFinalInsert })
	if index < 0 {
		return ""
	}
	return "; " + in.describeFinalInsert(in.Ledger.Writes[index].Step)
}

func (in verdictInput) describeFinalInsert(stepName string) string {
	return fmt.Sprintf("%s has inserted its record and never updates it: an upsert would, and %s creates another",
		stepName, in.formatResendCommand(reinsertFlag))
}

// describeFilterReasons says why each commit did not write the row.
func (in verdictInput) describeFilterReasons() string {
	var reasons []string
	for _, step := range in.spec.Steps {
		if step.Commit == nil {
			continue
		}
		acceptsNow := slices.ContainsFunc(in.Steps, func(result verify.StepResult) bool {
			return result.Step == step.Name && result.Writes
		})
		switch {
		case acceptsNow && in.hasFinalInsert(step.Name):
			reasons = append(reasons, in.describeFinalInsert(step.Name))
		case acceptsNow && !step.ForEach.IsSet():
			return fmt.Sprintf("%s skipped it, but would accept it now; to send it, run %s",
				step.Name, in.formatResendCommand(""))
		case !acceptsNow && step.Accept.IsSet():
			reasons = append(reasons, fmt.Sprintf("%s skipped it (accept: %s)", step.Name, step.Accept.Value))
		case step.ForEach.IsSet():
			reasons = append(reasons,
				fmt.Sprintf("%s had no item for it (for_each: %s)", step.Name, step.ForEach.Value))
		}
	}
	if len(reasons) == 0 {
		return "no commit accepted it"
	}
	return strings.Join(reasons, "; ")
}

// describeNextRun returns the subject of a clause about the job's next run.
func (in verdictInput) describeNextRun() string {
	if in.summary.Paused {
		return fmt.Sprintf("the job is paused, and the first run after `syncd resume %s`", in.Job)
	}
	return "the next run"
}

// describeNextRead says which run reads the row. A first run, or one without a watermark, reads every row.
func (in verdictInput) describeNextRead() string {
	if len(in.spec.Poll.Watermark) == 0 || in.summary.Definition == "" {
		return in.describeNextRun() + " reads it"
	}
	condition := ""
	if in.summary.Paused {
		condition = "then "
	}
	return fmt.Sprintf("%s reads it if its watermark has moved, and "+
		"`syncd --once --job %s --sweep` %sdoes in any case",
		in.describeNextRun(), in.Job, condition)
}

const reinsertFlag = " --reinsert"

// shellWordPattern matches the text that needs no quotes in a shell.
var shellWordPattern = regexp.MustCompile(`^[\pL\pN_.,:@%+=/-]+$`)

// quoteKey returns the row's key as one word for a shell.
func (in verdictInput) quoteKey() string {
	if shellWordPattern.MatchString(in.Key) {
		return in.Key
	}
	return "'" + strings.ReplaceAll(in.Key, "'", `'\''`) + "'"
}

// formatResendCommand returns the command that resends the row, with flags appended.
func (in verdictInput) formatResendCommand(flags string) string {
	command := fmt.Sprintf("`syncd resend %s --key %s%s`", in.Job, in.quoteKey(), flags)
	if in.Source.ReadOnce {
		return command + " and a redelivery"
	}
	return command
}
