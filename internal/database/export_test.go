package database

import "time"

// SetLivenessInterval applies to the connections that db opens later.
func (db *DB) SetLivenessInterval(interval time.Duration) { db.pool.livenessInterval = interval }
