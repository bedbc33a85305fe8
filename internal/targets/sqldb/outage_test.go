package sqldb_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/fault"
	"syncd/internal/targets"
	"syncd/internal/targets/sqldb"
	"syncd/internal/targets/targettest"
)

func TestLockedRowIsALockConflict(t *testing.T) {
	const schema = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)"
	runOnEachEngine(t, schema, func(t *testing.T, f fixture) {
		t.Parallel()
		conn := f.Connection()
		conn.LockTimeout = time.Second
		w := targettest.Describe(t, openTarget(t, conn), "t").NewWriter(targets.Update, "id", "n")
		other := f.MustBegin()
		other.MustExec("UPDATE t SET n = 9 WHERE id = 2")
		expectBatchError(t, fault.LockConflict, w, texts("1", "1"), texts("2", "2"))
		if err := other.Rollback(); err != nil {
			t.Fatal(err)
		}
		f.expectRows("SELECT n FROM t", "0 0")
		w.MustWrite(texts("1", "1"), texts("2", "2"))
	})
}

// startDisconnectingProxy routes conn through a proxy that disconnects a client whose statement ends with the text
// in the returned pointer.
func startDisconnectingProxy(t *testing.T, conn *config.Connection) *atomic.Pointer[string] {
	u, err := url.Parse(conn.URL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	address, trigger := u.Host, new(atomic.Pointer[string])
	u.Host = listener.Addr().String()
	if conn.Type == config.MySQL {
		u.RawQuery = "tls=false" // The proxy inspects the statements.
	}
	conn.URL = u.String()

	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = client.Read(buffer)
			suffix := trigger.Load()
			if err != nil || suffix != nil && bytes.Contains(append(buffer[:n], 0), []byte(*suffix+"\x00")) {
				return
			}
			_, err = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return trigger
}

func TestDisconnectionIsIndeterminateOnlyAfterCommit(t *testing.T) {
	for _, engine := range []config.ConnectionType{config.MySQL, config.Postgres} {
		t.Run(string(engine), func(t *testing.T) {
			f := newFixture(t, dbtest.New(t, engine), "CREATE TABLE t (n INT)")
			conn := f.Connection()
			trigger := startDisconnectingProxy(t, conn)
			object := targettest.Describe(t, openTarget(t, conn), "t")
			w := object.NewWriter(targets.Insert, "n")
			trigger.Store(new("VALUES (1)"))
			expectBatchError(t, fault.Transient, w, texts("1"))
			trigger.Store(new("COMMIT"))
			expectBatchError(t, fault.Indeterminate, w, texts("2"))
			trigger.Store(nil)
			w.MustWrite(texts("3"))
			f.expectRows("SELECT n FROM t", "3")

			if engine == config.MySQL {
				f.MustExec("ALTER TABLE t ENGINE MyISAM")
				trigger.Store(new("VALUES (5)"))
				results := object.NewWriter(targets.Insert, "n").TryWrite(texts("4"), texts("5"), texts("6"))
				if results[0].Err != nil || !fault.Is(results[1].Err, fault.Indeterminate) ||
					!fault.Is(results[2].Err, fault.Transient) {
					t.Errorf("without transactions, the rows before, at and after the disconnection gave %v", results)
				}
			}
		})
	}
}

// A write that started just before its deadline could time out during COMMIT, so it must give up well before.
func TestWriteWithoutAFreeConnectionIsTransient(t *testing.T) {
	runOnEachEngine(t, "CREATE TABLE t (n INT)", func(t *testing.T, f fixture) {
		t.Parallel()
		conn := f.Connection()
		conn.MaxConnections = 1
		db := openDatabase(t, conn)
		w := targettest.Describe(t, sqldb.New(db), "t").NewWriter(targets.Insert, "n")
		sweep, err := db.OpenSession(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer sweep.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
		defer cancel()
		_, err = w.Write(ctx, w.Convert(texts("1")))
		if !fault.Is(err, fault.Transient) || !strings.Contains(err.Error(), "max_connections is 1") {
			t.Errorf("actual %v, expected a transient fault that names max_connections", err)
		}
		if ctx.Err() != nil {
			t.Error("the write waited for a connection until its deadline")
		}
		sweep.Close()
		w.MustWrite(texts("2"))
		f.expectRows("SELECT n FROM t", "2")
	})
}
