package webhook

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/record"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// A fixture is a job with a real state, and the http.RoundTripper of its webhook.
type fixture struct {
	*testing.T
	runner *job.Runner
	spec   *config.Job
	state  *state.Job
	log    bytes.Buffer
	posts  chan payload
	// failureStatus, unless 0, is the HTTP status of the webhook's responses.
	failureStatus int
}

// runSimulation runs test with a fake clock.
func runSimulation(t *testing.T, test func(*fixture)) {
	directory := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, posts: make(chan payload, 10)}
		store, err := state.Open(t.Context(), directory)
		f.requireNoError(err)
		defer store.Close()
		webhook := config.NewSecret("http://hook.test/hush")
		f.spec = &config.Job{Name: "a", OnComplete: &config.OnComplete{Webhook: webhook}}
		f.runner = &job.Runner{
			Config: &config.Config{Jobs: []*config.Job{f.spec}}, Store: store,
			Log: slog.New(slog.NewTextHandler(&f.log, nil)),
		}
		f.state, err = f.runner.OpenState(t.Context(), f.spec)
		f.requireNoError(err)
		test(f)
	})
}

func (f *fixture) RoundTrip(request *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	var received payload
	err := json.UnmarshalRead(request.Body, &received)
	switch {
	case f.failureStatus != 0 && request.URL.Path != "/moved":
		http.Redirect(w, request, "/moved", f.failureStatus)
	case err != nil || received.Text == "" || request.Header.Get("Content-Type") != "application/json":
		http.Error(w, "invalid_payload", http.StatusBadRequest)
	default:
		f.posts <- received
	}
	return w.Result(), nil
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// newNotifier returns the Notifier of another process.
func (f *fixture) newNotifier() *Notifier {
	n := New(f.runner)
	n.client.HTTPClient.Transport = f
	return n
}

func (f *fixture) setProblem(code string) {
	f.requireNoError(f.state.SetProblem(f.Context(), code, "why"))
}

// expectPost requires one post whose text has the given first line, or none if headline is "".
func (f *fixture) expectPost(headline string) (post payload) {
	f.Helper()
	if len(f.posts) > 0 {
		post = <-f.posts
	}
	actual, _, _ := strings.Cut(post.Text, "\n")
	if actual != headline || len(f.posts) > 0 {
		f.Fatalf("expected the post %q, actual %q and %d more\n%s", headline, actual, len(f.posts), &f.log)
	}
	return post
}

// checkOnThreeHosts has three processes check the job at once, and calls expectPost.
func (f *fixture) checkOnThreeHosts(headline string) payload {
	f.Helper()
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() { f.newNotifier().Check(f.Context(), f.spec) })
	}
	group.Wait()
	return f.expectPost(headline)
}

func TestEachChangeOfHealthIsPostedOnce(t *testing.T) {
	runSimulation(t, func(f *fixture) {
		f.checkOnThreeHosts("")
		f.setProblem("OTHER")
		post := f.checkOnThreeHosts("a is degraded.")
		if post.Health != health.Degraded || !post.HasProblem("OTHER") || post.Condition != working ||
			post.Report.Job != "a" {
			f.Errorf("unexpected payload %+v", post)
		}
		f.checkOnThreeHosts("")
		f.setProblem(job.CodeBadFile)
		f.checkOnThreeHosts("a is degraded.")

		f.setProblem(job.CodeRunFailed)
		f.newNotifier().Notify(f.Context(), f.spec, &job.Report{Status: job.Stopped, Err: shutdown.ErrDrained})
		f.expectPost("")
		if f.checkOnThreeHosts("a is failing.").Condition != failing {
			f.Error("expected the condition failing")
		}
		for _, code := range []string{"OTHER", job.CodeBadFile, job.CodeRunFailed} {
			f.checkOnThreeHosts("")
			f.requireNoError(f.state.ClearProblems(f.Context(), code))
		}
		f.checkOnThreeHosts("a has recovered.")
		f.requireNoError(f.state.SetPaused(f.Context(), true))
		f.checkOnThreeHosts("a is paused.")
	})
}

func TestRecoveryFromRejectsWaitsForTheQueue(t *testing.T) {
	runSimulation(t, func(f *fixture) {
		f.setProblem(health.CodeRejects)
		f.checkOnThreeHosts("a is running, with rejects.")
		f.requireNoError(f.state.ClearProblems(f.Context(), health.CodeRejects))
		loader, err := f.state.NewLoader(f.Context(), state.LoadOptions{})
		f.requireNoError(err)
		f.requireNoError(loader.BeginRead(f.Context(), []string{"id"}, false))
		f.requireNoError(loader.Add(f.Context(), state.SourceRow{Key: "1", Row: record.Row{record.IntValue(1)}}))
		f.requireNoError(loader.Save(f.Context(), loader.Cursor()))
		f.requireNoError(f.state.SetProgress(f.Context(), time.Now(), time.Now()))
		f.checkOnThreeHosts("")
	})
}

func TestAlwaysPostsEachRunWithEscapedText(t *testing.T) {
	runSimulation(t, func(f *fixture) {
		f.spec.OnComplete.Always = true
		report := &job.Report{Status: job.FailedRecords,
			Causes: []batch.Cause{{Key: "<!channel>", Message: "R&D <https://example.com|here>"}}}
		for range 2 {
			f.checkOnThreeHosts("")
			f.newNotifier().Notify(f.Context(), f.spec, report)
			text := (<-f.posts).Text
			isEscaped := strings.Contains(text, "&lt;!channel&gt;") && strings.Contains(text, "R&amp;D")
			if !isEscaped || strings.ContainsAny(text, "<>") {
				f.Errorf("expected &, < and > to be escaped, actual %q", text)
			}
		}
	})
}

func TestFailedPostIsRetriedAfterClaimDuration(t *testing.T) {
	runSimulation(t, func(f *fixture) {
		f.setProblem(job.CodeRunFailed)
		for _, f.failureStatus = range []int{http.StatusInternalServerError, http.StatusTemporaryRedirect} {
			time.Sleep(claimDuration)
			f.checkOnThreeHosts("")
		}
		log := f.log.String()
		if strings.Count(log, "returned HTTP") != 2 || strings.Contains(log, "hush") {
			f.Errorf("expected two failures and no URL in the log, actual:\n%s", log)
		}
		f.failureStatus = 0
		f.checkOnThreeHosts("")
		time.Sleep(claimDuration)
		f.checkOnThreeHosts("a is failing.")
	})
}

func TestOutageOfTheStateIsPostedOnce(t *testing.T) {
	runSimulation(t, func(f *fixture) {
		n, store := f.newNotifier(), f.runner.Store
		closed, err := state.Open(f.Context(), store.String())
		f.requireNoError(errors.Join(err, closed.Close()))
		check := func(headline string) payload {
			f.Helper()
			n.Check(f.Context(), f.spec)
			time.Sleep(stateOutageDelay)
			return f.expectPost(headline)
		}
		f.runner.Store = closed
		check("")
		if !check("a is failing.").HasProblem(health.CodeStateUnavailable) {
			f.Error("expected the problem STATE_UNAVAILABLE")
		}
		check("")
		f.runner.Store = store
		check("a has recovered.")
		check("")
	})
}
