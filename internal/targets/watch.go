package targets

import "context"

// A Call is one request to a connection, as a CallWatcher sees it.
type Call struct {
	// Connection is the connection's name in the config.
	Connection string
	IsWrite    bool
	// IsTransfer is true for an upload or download, whose duration depends on its size.
	IsTransfer bool
}

// A CallWatcher is told when a call begins, and returns the function that gets the call's error.
// It is safe for concurrent use.
type CallWatcher func(Call) (end func(error))

type callWatcherKey struct{}

// WithCallWatcher returns a context under which targets report their calls to watcher.
func WithCallWatcher(ctx context.Context, watcher CallWatcher) context.Context {
	return context.WithValue(ctx, callWatcherKey{}, watcher)
}

// WatchCall runs send, and reports it to the CallWatcher of ctx, if there is one.
func WatchCall(ctx context.Context, call Call, send func() error) (err error) {
	if watcher, ok := ctx.Value(callWatcherKey{}).(CallWatcher); ok {
		end := watcher(call)
		defer func() { end(err) }()
	}
	return send()
}
