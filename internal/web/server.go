// Package web serves the operator console, the JSON API and the metrics.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"syncd/internal/job"
)

const (
	// shutdownTimeout is how long Close waits for requests in progress.
	shutdownTimeout = 2 * time.Second
	// remoteTimeout limits a request that reads a source or a target.
	remoteTimeout = 2 * time.Minute
)

// A Scheduler runs the jobs that a Server shows. jobName always names a job of its config.
type Scheduler interface {
	// Trigger requests a run, which starts once any current run of the job has ended.
	Trigger(jobName string)
	Activity(jobName string) Activity
}

// Activity is the part of a job's status that the daemon holds in memory.
type Activity struct {
	// Progress is nil unless this host is running the job.
	Progress *job.Progress
	// RemoteHost names the other host that is running the job, or is "".
	RemoteHost string
	// StartedAt is the start of the current run, on either host.
	StartedAt time.Time
	// NextRun is the time of the next automatic run, or the zero time.
	NextRun time.Time
}

// A Server serves one config at a time.
type Server struct {
	httpServer *http.Server
	address    net.Addr
	serveGroup sync.WaitGroup
	log        *slog.Logger
	metrics    *metrics
	uploads    uploadLimits

	// mu is read-locked while a request uses backend, and never during I/O with the client.
	mu      sync.RWMutex
	backend backend
}

// A backend is the runner and scheduler of one config. A reload replaces both together.
type backend struct {
	runner    *job.Runner
	scheduler Scheduler
	// lifetime ends, by endLifetime, just before the backend is replaced or closed.
	lifetime    context.Context
	endLifetime context.CancelCauseFunc
	undos       *undoTracker
}

var errBackendEnded = errors.New("the daemon is reloading its config or stopping; try again")

func newBackend(runner *job.Runner, scheduler Scheduler) backend {
	lifetime, endLifetime := context.WithCancelCause(context.Background())
	return backend{runner, scheduler, lifetime, endLifetime, &undoTracker{tasks: map[string]*undoTask{}}}
}

// limitWait returns the context for work that may wait for a source or a target. It ends after
// remoteTimeout or with b.lifetime, so that no such request delays a reload.
func (b backend) limitWait(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancelTimeout := context.WithTimeout(ctx, remoteTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(b.lifetime, func() { cancel(errBackendEnded) })
	return ctx, func() {
		stop()
		cancelTimeout()
	}
}

// Listen starts a Server that serves on the TCP address until Close.
func Listen(ctx context.Context, address string, runner *job.Runner, scheduler Scheduler) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another http.listen, or stop the program that uses it", err)
	}
	s := &Server{
		address: listener.Addr(),
		log:     runner.Log,
		uploads: newUploadLimits(),
		backend: newBackend(runner, scheduler),
	}
	s.metrics = newMetrics(s.withBackend)
	s.httpServer = &http.Server{
		Handler:           s.newRouter(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       uploadTimeout,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.serveGroup.Go(func() {
		if err := s.httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("stopped serving HTTP", "error", err)
		}
	})
	s.log.Info("serving", "url", s.URL())
	return s, nil
}

// URL returns the address of the console.
func (s *Server) URL() string { return "http://" + s.address.String() }

// newHandler returns a handler that calls handle with the current backend, and sends the
// response after it has released the backend.
func (s *Server) newHandler(handle func(backend, *http.Request) response) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var resp response
		s.withBackend(func(b backend) { resp = handle(b, r) })
		resp.writeTo(w)
	})
}

// newJobHandler is newHandler for a route with a {job} wildcard. An unknown job gets a 404.
func (s *Server) newJobHandler(handle func(jobResource, *http.Request) response) http.Handler {
	return s.newHandler(func(b backend, r *http.Request) response { return b.dispatchToJob(r, handle) })
}

// SwitchConfig switches to the runner and scheduler of another config. It returns once no
// request or undo uses the previous ones.
func (s *Server) SwitchConfig(runner *job.Runner, scheduler Scheduler) {
	previous := s.endBackend()
	s.mu.Lock()
	s.backend = newBackend(runner, scheduler)
	s.mu.Unlock()
	previous.undos.wait()
}

// endBackend ends the lifetime of the current backend, and returns it.
func (s *Server) endBackend() (ended backend) {
	s.withBackend(func(b backend) { ended = b })
	ended.endLifetime(errBackendEnded)
	return ended
}

// withBackend calls use with the current backend, and blocks SwitchConfig until use returns.
func (s *Server) withBackend(use func(backend)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	use(s.backend)
}

// Close waits up to shutdownTimeout for requests in progress, then closes their connections.
// It drains the undos in progress.
func (s *Server) Close() {
	defer s.endBackend().undos.wait()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if err := s.httpServer.Shutdown(ctx); err != nil {
		_ = s.httpServer.Close() // An interrupted push has received no 202, so its client resends it.
	}
	s.serveGroup.Wait()
}
