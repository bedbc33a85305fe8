package web

import (
	"net/http"
	"strconv"
	"time"

	"syncd/internal/job"
)

const (
	// noticeLifetimeSeconds is how long a browser keeps a notice that no page has shown.
	noticeLifetimeSeconds = 30
	maxFormBytes          = 64 << 10
)

// A confirmationView is the data of confirm.html. Its form posts to the page's own URL.
type confirmationView struct {
	frame
	Paragraphs []string
	// ButtonText is "" if there is nothing to confirm.
	ButtonText    string
	IsDestructive bool
	// HiddenFields are posted with the form. They limit the action to what the page has shown.
	HiddenFields map[string]string
	Holds        []job.Hold
	CancelURL    string
}

func (r *pageRequest) newConfirmation(title, buttonText string, paragraphs ...string) *confirmationView {
	return &confirmationView{
		frame: r.newFrame("confirm.html", title), Paragraphs: paragraphs, ButtonText: buttonText,
		CancelURL: formatJobURL(r.spec.Name, ""),
	}
}

// An actionResult says what an action has done, and on which page to show that.
type actionResult struct{ notice, nextURL string }

// newActionHandler returns a handler that calls perform, and redirects to the page of its result.
func (s *Server) newActionHandler(perform func(*pageRequest) (actionResult, error)) http.Handler {
	next := s.newConsoleHandler(func(r *pageRequest) (response, error) {
		result, err := perform(r)
		if err != nil {
			return response{}, err
		}
		r.logAction(r.http)
		return response{
			status: http.StatusSeeOther, contentType: "text/plain", location: computeRootURL(r.http) + result.nextURL,
			cookie: newNoticeCookie(result.notice, noticeLifetimeSeconds),
		}, nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The body is read here, because the backend must not be locked during I/O with the client.
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if err := r.ParseForm(); err != nil {
			newErrorResponse(http.StatusBadRequest, "cannot read the form: %v", err).writeTo(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (r *pageRequest) newJobResult(notice string) actionResult {
	return actionResult{notice, formatJobURL(r.spec.Name, "")}
}

// requestRun triggers a run, and returns notice followed by when that happens.
func (r *pageRequest) requestRun(notice string) (actionResult, error) {
	activity := r.backend.scheduler.Activity(r.spec.Name)
	isTriggered, err := r.triggerUnlessPaused(r.ctx)
	switch {
	case !isTriggered:
		notice += " The job is paused, so nothing is sent until it is resumed."
	case activity.Progress != nil || activity.RemoteHost != "":
		notice += " The job is running, and runs again after that."
	default:
		notice += " A run starts now."
	}
	return r.newJobResult(notice), err
}

// performPause needs no confirmation, because it writes to no target. Resuming does, so a repeated click cannot resume.
func performPause(r *pageRequest) (actionResult, error) {
	notice := r.spec.Name + " is paused. A run in progress stops, and leaves its records queued."
	return r.newJobResult(notice), r.state.SetPaused(r.ctx, true)
}

func confirmResume(r *pageRequest) (view, error) {
	return r.newConfirmation("Resume "+r.spec.Name+"?", "Resume",
		"Its next run sends all that has changed during the pause."), nil
}

func performResume(r *pageRequest) (actionResult, error) {
	return r.newJobResult(r.spec.Name + " is resumed. Its next run catches up."), r.clearPause(r.ctx)
}

func confirmRun(r *pageRequest) (view, error) {
	return r.newConfirmation("Run "+r.spec.Name+" now?", "Run now",
		"The run sends the rows that have changed, and retries the rejects that are due."), nil
}

func performRun(r *pageRequest) (actionResult, error) { return r.requestRun("Run requested.") }

func confirmSweep(r *pageRequest) (view, error) {
	return r.newConfirmation("Sweep "+r.spec.Name+"?", "Sweep",
		"A sweep reads every row of the source, so it finds changes that did not move the watermark, "+
			"and deleted rows. Only the rows that have changed are sent."), nil
}

func performSweep(r *pageRequest) (actionResult, error) {
	if err := r.state.RequestSweep(r.ctx); err != nil {
		return actionResult{}, err
	}
	return r.requestRun("Sweep requested.")
}

func confirmApproval(r *pageRequest) (view, error) {
	listedAt := time.Now()
	holds, err := job.ListHolds(r.ctx, r.state, r.spec.Name)
	if len(holds) == 0 {
		return r.newConfirmation(r.spec.Name+" holds nothing", "", "No work waits for approval."), err
	}
	v := r.newConfirmation("Approve the held work of "+r.spec.Name+"?", "Approve",
		"The next run does this work. The approval does not extend to work that is held after this page was loaded.")
	v.Holds, v.IsDestructive = holds, true
	v.HiddenFields = map[string]string{"held_by": strconv.FormatInt(listedAt.UnixMilli(), 10)}
	return v, nil
}

func performApproval(r *pageRequest) (actionResult, error) {
	heldBy, err := r.parseNumber("held_by")
	if err != nil || heldBy == 0 {
		return actionResult{}, newRequestError(http.StatusBadRequest, "held_by must be the time from the approval page")
	}
	// A time in the future would approve work that no page has shown.
	heldBy = min(heldBy, time.Now().UnixMilli())
	if err := job.ApproveHolds(r.ctx, r.state, r.spec.Name, time.UnixMilli(heldBy)); err != nil {
		return actionResult{}, err
	}
	return r.requestRun("Approved.")
}
