package state

import (
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

func TestOnlySilentConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	proxy := dbtest.StartProxy(t, dbtest.New(t, config.Postgres).URLWithPassword())
	store, err := newStore(proxy.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	store.cluster.backend.livenessInterval = 100 * time.Millisecond
	// Unlike a transaction, these statements have no responseTimeout.
	if _, err := store.db.ExecContext(t.Context(), "SELECT pg_sleep(0.5)"); err != nil {
		t.Fatalf("a slow statement failed: %v", err)
	}
	proxy.SilenceAfter("SELECT 42")
	if _, err := store.db.ExecContext(t.Context(), "SELECT 42"); err == nil {
		t.Error("a statement succeeded on a silent connection")
	}
	if err := store.Ping(t.Context()); err != nil {
		t.Errorf("a new connection failed: %v", err)
	}
}
