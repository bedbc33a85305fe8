package poll

import (
	"encoding/json/v2"
	"time"
)

// ReadReplicationDelay returns how far the source was behind its primary at the load that saved cursor, from the
// optional member "replication_delay_seconds". It is 0 for a primary, and if the delay is unknown.
func ReadReplicationDelay(cursor Cursor) time.Duration {
	var summary struct {
		Seconds int64 `json:"replication_delay_seconds"`
	}
	if err := json.Unmarshal(cursor, &summary); err != nil {
		return 0 // The source's next Load reports a damaged cursor.
	}
	return time.Duration(summary.Seconds) * time.Second
}
