package httpapi

import (
	"context"
	"strings"
	"sync"
	"time"

	"syncd/internal/fault"
)

const schemaMaxAge = 10 * time.Minute

// A SchemaCache caches metadata by object name, each entry for schemaMaxAge.
// The zero SchemaCache is empty.
type SchemaCache[T any] struct {
	mu      sync.Mutex
	entries map[string]*CachedValue[T]
}

// Get returns the entry for name, ignoring case. It calls fetch if the entry is missing or has expired.
func (c *SchemaCache[T]) Get(ctx context.Context, name string, fetch func(context.Context) (*T, error)) (*T, error) {
	return c.getEntry(strings.ToLower(name)).Get(ctx, schemaMaxAge, func(ctx context.Context) (*T, error) {
		return callWithTimeout(ctx, metadataTimeout, "fetching the schema of "+name, fetch)
	})
}

// Expire drops the entries that are at least minRefetchInterval old.
func (c *SchemaCache[T]) Expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		entry.expire()
	}
}

func (c *SchemaCache[T]) getEntry(key string) *CachedValue[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*CachedValue[T]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = new(CachedValue[T])
	}
	return c.entries[key]
}

// InvalidateOnConfigError drops every entry if err is a Config fault, which a stale schema can cause.
func (c *SchemaCache[T]) InvalidateOnConfigError(err error) {
	if fault.Is(err, fault.Config) {
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.entries)
	}
}
