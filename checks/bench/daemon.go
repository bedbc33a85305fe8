//go:build linux

package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"syncd/checks/internal/measure"
	"syncd/internal/shutdown"
)

const (
	scenarioSchedule = `schedule: "@every 2s"`
	// statusInterval is below the schedule's, so that no failed run is missed. A status counts the rejects.
	statusInterval = time.Second
)

// An observation is a job's health, as the API or a webhook gave it.
type observation struct {
	receivedAt time.Time
	Job        string    `json:"job"`
	Health     string    `json:"health"`
	Problems   []problem `json:"problems"`
	// Name, which is the job's, and Queued are set only by the API.
	Name   string `json:"name"`
	Queued int    `json:"queued"`
}

type problem struct {
	Code string `json:"code"`
}

func (o observation) isHealthy() bool { return o.Health == "healthy" }

// findCode returns the first of codes that is among the problems of a job that is not healthy, or "".
func (o observation) findCode(codes []string) string {
	for _, code := range codes {
		if !o.isHealthy() && slices.Contains(o.Problems, problem{code}) {
			return code
		}
	}
	return ""
}

// A timeline holds observations in the order of their receipt. It is safe for concurrent use.
type timeline struct {
	mu           sync.Mutex
	observations []observation
}

func (t *timeline) add(o observation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o.receivedAt = time.Now()
	t.observations = append(t.observations, o)
}

// listSince returns the observations of job that were received after since.
func (t *timeline) listSince(job string, since time.Time) []observation {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.observations), func(o observation) bool {
		return o.Job != job || !o.receivedAt.After(since)
	})
}

// getLatest returns the last observation of job, or the zero value.
func (t *timeline) getLatest(job string) observation {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range slices.Backward(t.observations) {
		if o.Job == job {
			return o
		}
	}
	return observation{}
}

// A daemon is a running syncd that polls every 2 seconds, and what it has said of its health.
type daemon struct {
	*fixture
	statuses, posts timeline
	address         string
}

// runDaemon starts a daemon, calls use once its API responds, and stops it.
func (f *fixture) runDaemon(ctx context.Context, use func(*daemon) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &daemon{fixture: f}
	d.address, err = findFreeAddress()
	if err != nil {
		return err
	}
	receiver := httptest.NewServer(http.HandlerFunc(d.receiveWebhook))
	defer receiver.Close()
	f.jobKeys = []string{scenarioSchedule, fmt.Sprintf("on_complete: {webhook: %q}", receiver.URL)}
	if err := f.writeConfig(fmt.Sprintf("http: {listen: %q}\n", d.address)); err != nil {
		return err
	}
	process, err := measure.Start(ctx, nil, f.buildDaemonCommand())
	if err != nil {
		return err
	}
	go func() {
		for shutdown.Sleep(ctx, statusInterval) == nil {
			_ = d.readStatuses(ctx) // A failure leaves a gap in d.statuses, which can only lengthen a measured time.
		}
	}()
	hasStatus := func() bool { return d.statuses.getLatest(firstJob).Job != "" }
	err = waitUntil(ctx, time.Minute, "the API responds", hasStatus)
	if err == nil {
		err = use(d)
	}
	_, stopErr := process.Stop()
	if err != nil {
		err = fmt.Errorf("%w\nlast status: %+v\nlog:\n%s", err, d.statuses.getLatest(firstJob), process.ReadLogTail())
	}
	return errors.Join(err, stopErr)
}

func findFreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (d *daemon) receiveWebhook(w http.ResponseWriter, r *http.Request) {
	var o observation
	if err := json.UnmarshalRead(r.Body, &o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	d.posts.add(o)
}

// readStatuses adds the current status of each job to d.statuses.
func (d *daemon) readStatuses(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.address+"/api/jobs", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body struct {
		Jobs []observation `json:"jobs"`
	}
	if err := json.UnmarshalRead(response.Body, &body); err != nil {
		return err
	}
	for _, o := range body.Jobs {
		o.Job = o.Name
		d.statuses.add(o)
	}
	return nil
}

// waitUntilHealthy waits for a new status of job that is healthy, with an empty queue.
func (d *daemon) waitUntilHealthy(ctx context.Context, job string, timeout time.Duration) error {
	since := time.Now().Add(statusInterval) // An earlier response may be to a request that preceded this call.
	return waitUntil(ctx, timeout, job+" is healthy and has an empty queue", func() bool {
		o := d.statuses.getLatest(job)
		return o.receivedAt.After(since) && o.isHealthy() && o.Queued == 0
	})
}
