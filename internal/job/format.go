package job

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"syncd/internal/render"
)

// String formats the report for a terminal: a summary line, then indented details.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s: %d read, %d unchanged, %d created, %d updated",
		r.Job, r.Status, r.Read, r.Unchanged, r.Created, r.Updated)
	optionalCounts := []struct {
		count int
		label string
	}{
		{r.Deleted, "deleted"}, {r.Filtered, "filtered"}, {r.Retried, "retried"}, {r.Failed, "failed"},
		{r.Held, "held"}, {r.Refreshed, "refreshed"}, {r.Excluded, "excluded"}, {r.Withheld, "withheld"},
	}
	for _, c := range optionalCounts {
		if c.count > 0 {
			fmt.Fprintf(&b, ", %d %s", c.count, c.label)
		}
	}
	elapsed := (time.Duration(r.ElapsedMS) * time.Millisecond).Round(10 * time.Millisecond)
	fmt.Fprintf(&b, " in %s with %s\n", elapsed, render.FormatCount(int(r.APICalls), "API call"))

	for _, c := range r.Causes {
		fmt.Fprintf(&b, "  %d failed in %s, such as key %s: %s\n",
			c.Count, c.Step, render.SanitizeLine(c.Key), render.SanitizeLine(c.Code+": "+c.Message))
	}
	if r.Restored {
		b.WriteString("  the state is a restored backup or a copy, so the run compared it with the targets\n")
	}
	if r.Watermark != "" {
		fmt.Fprintf(&b, "  watermark %s\n", r.Watermark)
	}
	if r.Missed > 0 {
		fmt.Fprintf(&b, "  the sweep found %s that polls had missed\n", render.FormatCount(r.Missed, "change"))
	}
	if r.Queued > 0 {
		fmt.Fprintf(&b, "  %s queued for a later run\n", render.FormatCount(r.Queued, "record"))
	}
	if r.PendingDeletes > 0 && r.heldReason == "" {
		fmt.Fprintf(&b, "  %s missing from the source; on_delete acts after its delay\n",
			render.FormatCount(r.PendingDeletes, "row"))
	}
	if r.Rejects > 0 {
		fmt.Fprintf(&b, "  %s; see `syncd rejects list --job %s`\n", render.FormatCount(r.Rejects, "reject"), r.Job)
	}
	// The message of an error is left to the caller, which prints it to stderr.
	if r.Status != Error && r.Message != "" {
		fmt.Fprintf(&b, "  %s\n", r.Message)
	}
	return b.String()
}

// Log writes one line for each cause of failure, and one for the run.
func (r *Report) Log(ctx context.Context, log *slog.Logger) {
	log = log.With("job", r.Job, "run", r.Run)
	for _, c := range r.Causes {
		log.WarnContext(ctx, "records failed",
			"count", c.Count, "step", c.Step, "code", c.Code, "key", c.Key, "reason", c.Message)
	}
	if r.Message != "" {
		log = log.With("reason", r.Message)
	}
	if r.Refreshed+r.Excluded+r.Withheld > 0 {
		log = log.With("refreshed", r.Refreshed, "excluded", r.Excluded, "withheld", r.Withheld)
	}
	log.Log(ctx, r.selectLogLevel(), "run ended", "status", r.Status, "read", r.Read, "loaded", r.Loaded,
		"created", r.Created, "updated", r.Updated, "deleted", r.Deleted, "filtered", r.Filtered, "failed", r.Failed,
		"queued", r.Queued, "rejects", r.Rejects, "missed", r.Missed, "api_calls", r.APICalls,
		"elapsed_ms", r.ElapsedMS)
}

func (r *Report) selectLogLevel() slog.Level {
	switch {
	case r.IsIdle() || r.Paused && !r.HasWritten():
		return slog.LevelDebug
	case r.Status == OK:
		return slog.LevelInfo
	case r.Status == Error:
		return slog.LevelError
	}
	return slog.LevelWarn
}
