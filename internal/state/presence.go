package state

import "context"

// daemonLockName is the lock that every running daemon holds in shared mode.
const daemonLockName = "daemon"

// RegisterDaemon makes IsDaemonRunning report true, until the process ends or has
// called unregister and closed the store. Any number of daemons may register.
func (s *Store) RegisterDaemon(ctx context.Context) (unregister func(), err error) {
	unlock, err := s.backend.registerDaemon(ctx)
	if err != nil {
		return nil, s.wrapError(err)
	}
	s.daemonCount.Add(1)
	return func() {
		s.daemonCount.Add(-1)
		unlock()
	}, nil
}

// IsDaemonRunning reports whether a daemon, on any host, is using the store.
func (s *Store) IsDaemonRunning(ctx context.Context) (bool, error) {
	// A daemon asks for each of its jobs, and the backend's test takes a lock or a connection.
	if s.daemonCount.Load() > 0 {
		return true, nil
	}
	isRunning, err := s.backend.isDaemonRunning(ctx)
	return isRunning, s.wrapError(err)
}

func (b sqliteBackend) registerDaemon(ctx context.Context) (unregister func(), err error) {
	fileLock, err := b.newFileLock(daemonLockName)
	if err != nil {
		return nil, err
	}
	_, err = fileLock.TryRLockContext(ctx, fileLockPollInterval)
	return func() { _ = fileLock.Close() }, err
}

func (b sqliteBackend) isDaemonRunning(ctx context.Context) (bool, error) {
	// The test briefly acquires the daemon lock, which a concurrent test would attribute to a daemon.
	unlock, err := b.lock(ctx, "asking")
	if err != nil {
		return false, err
	}
	defer unlock()
	fileLock, err := b.newFileLock(daemonLockName)
	if err != nil {
		return false, err
	}
	defer fileLock.Close()
	acquired, err := fileLock.TryLock()
	return !acquired, err
}

// registerDaemon acquires the lock again every leaseRenewInterval, because a session
// lock is released when the pool closes the connection that holds it.
func (b *postgresBackend) registerDaemon(ctx context.Context) (unregister func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	acquireLock := func() error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_, err := b.lockPool.ExecContext(ctx, `SELECT pg_advisory_lock_shared($1)`, b.hashLockName(daemonLockName))
		return err
	}
	if err := acquireLock(); err != nil {
		cancel()
		return nil, err
	}
	// The error is dropped because the jobs report a server that is down.
	stop := startPeriodicTask(leaseRenewInterval, func() { _ = acquireLock() })
	return func() {
		cancel()
		stop()
	}, nil
}

func (b *postgresBackend) isDaemonRunning(ctx context.Context) (isRunning bool, err error) {
	const query = `SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
		WHERE d.datname = current_database() AND locktype = 'advisory' AND objsubid = 1
			AND ((classid::bigint << 32) | objid::bigint) = $1)`
	err = b.lockPool.GetContext(ctx, &isRunning, query, b.hashLockName(daemonLockName))
	return isRunning, err
}
