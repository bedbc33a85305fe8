package ledger

import (
	"testing"
	"time"
)

func TestIntentExpiryOnlyMovesEarlier(t *testing.T) {
	intent := NewBatchIntent(1, WriteSpec{Timeout: time.Minute}, nil, time.Unix(60, 0))
	assertEqual(t, "initial expiry", intent.ExpiresAt.Unix(), 120)
	intent.TightenExpiry(time.Unix(10, 0))
	intent.TightenExpiry(time.Unix(30, 0))
	assertEqual(t, "tightened expiry", intent.ExpiresAt.Unix(), 70)
	assertEqual(t, "Tightened", intent.Tightened, true)
}
