// Package database connects to SQL databases, and reads and writes their rows as record.Values. What differs
// between engines is behind Dialect and WriteDialect, in the files that are named after each engine.
//
// Statements carry their values as literals that the dialect formats, never as parameters, so a ? or :name in a
// user's SQL reaches the server unchanged.
package database

import (
	"fmt"
	"time"

	"syncd/internal/config"
)

// A DB is the connection pool of one database, shared by all the jobs that use it.
type DB struct {
	Traits
	conn        *config.Connection
	dialect     Dialect
	pool        *pool
	activity    probeCache[Activity]
	replication probeCache[Replication]
	sweepLock   sweepLock
}

// Open returns a DB that connects on first use.
func Open(conn *config.Connection) (*DB, error) {
	dialect, ok := dialects[conn.Type]
	if !ok {
		return nil, newConfigError(conn, "is a %s connection, not a database", conn.Type)
	}
	return openWithDialect(conn, dialect)
}

func openWithDialect(conn *config.Connection, dialect Dialect) (*DB, error) {
	pool, err := openPool(conn, dialect)
	if err != nil {
		return nil, err
	}
	return &DB{
		Traits: dialect.traits(), conn: conn, dialect: dialect, pool: pool,
		sweepLock: sweepLock{held: make(chan struct{}, 1)},
	}, nil
}

// Close closes the pool's connections.
func (db *DB) Close() error { return db.pool.close() }

// Address returns the location of the database, without the user name or password.
func (db *DB) Address() string { return formatAddress(db.conn) }

// Zone returns the connection's timezone, or UTC. Zoneless times are interpreted in it, and timestamps are
// formatted with its offset.
func (db *DB) Zone() *time.Location {
	if db.conn.Timezone == nil {
		return time.UTC
	}
	return db.conn.Timezone
}

// newConfigError returns config.Problems at conn's position. format continues the sentence `connection "name" `.
func newConfigError(conn *config.Connection, format string, args ...any) error {
	message := fmt.Sprintf("connection %q %s", conn.Name, fmt.Sprintf(format, args...))
	return config.Problems{{Pos: conn.Pos, Message: message}}
}
