package httpapi

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
)

func waitForCancellation[T any](ctx context.Context) (*T, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestEveryWaitHasADeadline(t *testing.T) {
	waits := map[string]func(context.Context, *Client) error{
		"session": func(ctx context.Context, client *Client) error {
			_, err := client.Session(ctx)
			return err
		},
		"schema": func(ctx context.Context, _ *Client) error {
			_, err := new(SchemaCache[int]).Get(ctx, "Account", waitForCancellation[int])
			return err
		},
		"concurrency slot": func(ctx context.Context, client *Client) error {
			if _, err := client.concurrency.acquire(ctx); err != nil {
				return err
			}
			return client.Do(ctx, Request{}, nil)
		},
	}
	for name, wait := range waits {
		synctest.Test(t, func(t *testing.T) {
			conn := &config.Connection{Name: "crm", Concurrency: 1, CallTimeout: 2 * time.Minute}
			startedAt := time.Now()
			err := wait(t.Context(), New(conn, Service{Authenticate: waitForCancellation[Session]}))
			if !fault.Is(err, fault.Transient) || time.Since(startedAt) != time.Minute {
				t.Errorf("%s: %v after %v, expected a transient fault after 1m", name, err, time.Since(startedAt))
			}
		})
	}
}

func TestExpireDropsOnlyOldSchemas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache SchemaCache[int]
		fetchCount := 0
		for _, expectedCount := range []int{1, 1, 2} {
			cache.Expire()
			_, err := cache.Get(t.Context(), "Account", func(context.Context) (*int, error) {
				fetchCount++
				return &fetchCount, nil
			})
			if err != nil || fetchCount != expectedCount {
				t.Errorf("%d fetches and error %v, expected %d fetches", fetchCount, err, expectedCount)
			}
			time.Sleep(minRefetchInterval / 2)
		}
	})
}
