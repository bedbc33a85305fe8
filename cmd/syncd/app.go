package main

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"syncd/internal/daemon"
	"syncd/internal/redact"
	"syncd/internal/render"
	"syncd/internal/shutdown"
)

// An app holds the streams, global flags and open resources of one invocation.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// drain is closed by the first SIGINT or SIGTERM.
	drain <-chan struct{}

	configPath    string
	json, verbose bool
	// hasStarted is false until the arguments are parsed, while any error is a usage error.
	hasStarted bool
	closers    []io.Closer
}

func (a *app) close() {
	for _, c := range slices.Backward(a.closers) {
		_ = c.Close() // Every change has been committed, so an error loses nothing.
	}
}

// newLogger also makes its result the default logger, which the database and state connections use.
func (a *app) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: redact.LogAttr}
	if a.verbose {
		options.Level = slog.LevelDebug
	}
	handler := daemon.NewTextLogHandler(a.stderr, options.Level)
	if a.json {
		handler = slog.NewJSONHandler(a.stderr, options)
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	return log
}

// cancelOnSignal returns a context that the first signal cancels, for commands
// that have nothing to drain.
func (a *app) cancelOnSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return shutdown.WithDrain(ctx, a.drain)
}

// printResult writes text to stdout or, with --json, result as one line of JSON.
func (a *app) printResult(text string, result any) error {
	if a.json {
		return render.WriteJSONLine(a.stdout, result)
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}
