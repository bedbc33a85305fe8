package liveness_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/liveness"
)

// dialPipe returns a supervised connection whose probes return verdicts in rotation, and its other end.
func dialPipe(t *testing.T, verdicts ...liveness.Verdict) (client, server net.Conn) {
	client, server = net.Pipe()
	monitor := &liveness.Monitor{Interval: liveness.DefaultInterval, OnSilent: func(err error) { t.Log(err) }}
	dial := monitor.WrapDialer(func(context.Context, string, string) (net.Conn, error) { return client, nil })
	supervised, err := dial(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	probeCount := 0
	monitor.Start(func() liveness.Verdict {
		probeCount++
		return verdicts[(probeCount-1)%len(verdicts)]
	})
	return supervised, server
}

func TestSilentConnectionIsClosed(t *testing.T) {
	for verdict, expected := range map[liveness.Verdict]time.Duration{
		liveness.NotExecuting: 16 * time.Second,
		liveness.Unreachable:  16 * time.Second,
		liveness.OtherServer:  64 * time.Second,
		liveness.Unknown:      time.Hour,
	} {
		for _, transfer := range []func(net.Conn, []byte) (int, error){net.Conn.Read, net.Conn.Write} {
			synctest.Test(t, func(t *testing.T) {
				client, _ := dialPipe(t, verdict)
				startedAt := time.Now()
				_, err := transfer(client, make([]byte, 1))
				if !errors.Is(err, liveness.ErrSilent) || time.Since(startedAt) != expected {
					t.Errorf("verdict %d: %v after %s, expected ErrSilent after %s",
						verdict, err, time.Since(startedAt), expected)
				}
			})
		}
	}
}

func TestExecutingStatementHasNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := dialPipe(t, liveness.OtherServer, liveness.Unreachable, liveness.Executing)
		time.AfterFunc(3*time.Hour, func() { _, _ = server.Write([]byte{1}) })
		if _, err := client.Read(make([]byte, 1)); err != nil {
			t.Error(err)
		}
	})
}

func TestIdleConnectionAndSlowUploadAreNotSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := dialPipe(t, liveness.NotExecuting)
		time.Sleep(time.Hour)
		const chunkSize, chunkCount = 64 << 10, 20
		go func() {
			for range chunkCount {
				time.Sleep(5 * time.Second)
				_, _ = server.Read(make([]byte, chunkSize))
			}
			_, _ = server.Write([]byte{1})
		}()
		// pgx reads during a slow write.
		go func() { _, _ = client.Write(make([]byte, chunkSize*chunkCount)) }()
		if _, err := client.Read(make([]byte, 1)); err != nil {
			t.Error(err)
		}
	})
}
