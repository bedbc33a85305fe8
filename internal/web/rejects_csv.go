package web

import (
	"context"
	"iter"
	"net/http"
	"time"

	"syncd/internal/config"
	"syncd/internal/rejects"
	"syncd/internal/state"
)

// downloadRejects streams the CSV of the rejects that the {job} wildcard and the parameters step, code and q select.
// Unlike a response, it holds the backend while it writes, so the end of the backend's lifetime aborts it.
func (s *Server) downloadRejects(w http.ResponseWriter, r *http.Request) {
	s.withBackend(func(b backend) {
		controller := http.NewResponseController(w)
		defer context.AfterFunc(b.lifetime, func() { _ = controller.SetWriteDeadline(time.Now()) })()
		ctx, release := b.limitWait(r.Context())
		defer release()
		specs, err := b.selectJobs(ctx, r.PathValue("job"))
		if err != nil {
			newErrorResponse(findErrorStatus(err), "%v", err).writeTo(w)
			return
		}
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", `attachment; filename="rejects.csv"`)
		selected := b.scanRejects(ctx, specs, parseCause(r), rejects.SplitWords(r.FormValue("q")))
		if err := rejects.WriteCSV(w, selected); err != nil {
			s.log.Warn("the download of rejects failed", "error", err)
			panic(http.ErrAbortHandler) // The client must not take a part of the file for the whole.
		}
	})
}

// scanRejects yields the rejects of specs that have cause, unless that is zero, and contain words.
func (b backend) scanRejects(
	ctx context.Context, specs []*config.Job, cause state.CauseID, words []string,
) iter.Seq2[rejects.Reject, error] {
	return func(yield func(rejects.Reject, error) bool) {
		for _, spec := range specs {
			jobState, err := b.runner.OpenState(ctx, spec)
			if err != nil {
				yield(rejects.Reject{}, err)
				return
			}
			scan := state.RejectScan{Cause: cause, Parts: state.AllRejectParts}
			for stored, err := range jobState.ScanRejects(ctx, scan) {
				reject := rejects.Reject{Reject: stored, Job: spec}
				if (err != nil || reject.ContainsWords(words)) && !yield(reject, err) {
					return
				}
			}
		}
	}
}
