package soak

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// startRowProxy starts a proxy to the database at address that passes its responses through
// a rowProxy, and returns the proxy's address.
func (h *host) startRowProxy(t *testing.T, address string) string {
	return startTCPProxy(t, address,
		func(server io.Writer) io.Writer { return server },
		func(client io.Writer) io.Writer { return rowProxy{client, h.process.Load()} })
}

// startTCPProxy starts a proxy to address, and returns the proxy's address. For each
// connection, wrapServer and wrapClient wrap the writers to the two ends.
func startTCPProxy(t *testing.T, address string, wrapServer, wrapClient func(io.Writer) io.Writer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var connections sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		connections.Wait()
	})
	connections.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				continue
			}
			connections.Go(func() {
				defer server.Close()
				_, _ = io.Copy(wrapServer(server), client)
			})
			connections.Go(func() {
				defer client.Close()
				_, _ = io.Copy(wrapClient(client), server)
			})
		}
	})
	return listener.Addr().String()
}

// A rowProxy forwards the database's responses to client, up to the row process.plan.rowNumber.
type rowProxy struct {
	client  io.Writer
	process *process
}

func (r rowProxy) Write(data []byte) (int, error) {
	p := r.process
	rowCount := int64(bytes.Count(data, []byte(rowMarker)))
	previousCount := p.rowCount.Add(rowCount) - rowCount
	if p.plan.rowNumber <= previousCount || p.plan.rowNumber > previousCount+rowCount {
		return r.client.Write(data)
	}
	// Truncate data inside the marker of that row.
	parts := bytes.SplitN(data, []byte(rowMarker), int(p.plan.rowNumber-previousCount)+1)
	written, _ := r.client.Write(data[:len(data)-len(parts[len(parts)-1])-1])
	time.Sleep(p.plan.delay)
	if p.plan.disconnectOnly {
		p.wasDisconnected.Store(true)
	} else {
		p.cancel(killCause(killsDuringLoad))
		<-p.exited
	}
	return written, io.ErrShortWrite
}

// newTargetProxy forwards requests to target, and kills the current process at the write plan.writeNumber.
func (h *host) newTargetProxy(target http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := h.process.Load()
		h.inFlightRequestCount.Add(1)
		defer h.inFlightRequestCount.Add(-1)
		// A request that was received completely is served even if its sender has been killed.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		isDelete := r.Method == http.MethodDelete || bytes.Contains(body, []byte(`"DELETE"`))
		isWrite := bytes.Contains(body, []byte(rowMarker)) || strings.Contains(r.URL.Path, "/jobs/ingest")
		if !isDelete && (!isWrite || p.plan.countsOnlyDeletes) {
			target.ServeHTTP(w, r)
			return
		}

		h.counters.add(recordsSent, bytes.Count(body, []byte(rowMarker)))
		p.inFlightWriteCount.Add(1)
		defer p.inFlightWriteCount.Add(-1)
		writeNumber := p.writeCount.Add(1)
		if writeNumber != p.plan.writeNumber {
			target.ServeHTTP(w, r)
			return
		}
		if isDelete {
			h.counters.add(killsDuringDelete, 1)
		}
		switch p.plan.phase {
		case beforeApply:
			applyTime := time.Now().Add(p.plan.delay)
			p.kill()
			time.Sleep(time.Until(applyTime))
			target.ServeHTTP(w, r)
		case beforeResponse:
			// The mock aborts a connection by panicking, so the kills are deferred.
			defer p.kill()
			target.ServeHTTP(httptest.NewRecorder(), r)
		case afterResponse:
			defer func() { time.AfterFunc(p.plan.delay, p.kill) }()
			target.ServeHTTP(w, r)
		}
	})
}
