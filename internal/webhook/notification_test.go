package webhook

import (
	"testing"
	"time"

	"syncd/internal/health"
)

var (
	healthy   = summary{Health: health.Healthy}
	startTime = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
)

func newDegraded(codes ...string) summary { return summary{Health: health.Degraded, Codes: codes} }

func TestFlappingIsLimitedAndEndsWithTheTrueHealth(t *testing.T) {
	for _, cycle := range [][2]summary{
		{{Health: health.Failing}, healthy},
		{newDegraded("A"), newDegraded("B")},
		{newDegraded("A"), {Health: health.Failing}},
	} {
		n, now, postCount := notification{summary: healthy}, startTime, 0
		observe := func(current summary) {
			now = now.Add(5 * time.Second)
			e, next := n.findEvent(current, time.Time{}, now)
			n = decodeNotification(next.encode(), current, now)
			if e != "" {
				postCount++
			}
			if current.isWorseThan(n.summary) {
				t.Fatalf("%v was not posted at once", current)
			}
		}
		for i := 0; now.Sub(startTime) < 3*time.Hour; i++ {
			observe(cycle[i%2])
		}
		if postCount > 3*(flapPostCount+8) {
			t.Errorf("%v: %d posts in 3 hours", cycle, postCount)
		}
		for end := now.Add(flapDelay); !now.After(end); {
			observe(healthy)
		}
		if !n.equal(healthy) {
			t.Errorf("%v: the last post says %v", cycle, n.summary)
		}
	}
}

func TestNewRejectsArePostedAtMostHourly(t *testing.T) {
	current, n := newDegraded(health.CodeRejects), notification{summary: healthy}
	for _, step := range []struct {
		minute, newestRejectMinute time.Duration
		expected                   event
	}{
		{0, 0, eventHealth}, {1, 0, ""}, {2, 2, eventRejects}, {3, 3, ""}, {61, 3, ""}, {62, 3, eventRejects},
		{200, 3, ""},
	} {
		var actual event
		actual, n = n.findEvent(current,
			startTime.Add(step.newestRejectMinute*time.Minute), startTime.Add(step.minute*time.Minute))
		if actual != step.expected {
			t.Errorf("minute %d: expected event %q, actual %q", step.minute, step.expected, actual)
		}
	}
}

func TestConditionOfFormat1PostsOnlyATrueChange(t *testing.T) {
	for _, c := range []struct {
		stored   string
		current  summary
		expected event
	}{
		{"", healthy, ""},
		{"working", summary{Health: health.Paused}, ""},
		{"rejecting", newDegraded(health.CodeInDoubt, health.CodeRejects), ""},
		{"failing", summary{Health: health.Failing}, ""},
		{"failing", newDegraded(delayCode), ""},
		{"failing", healthy, eventHealth},
		{"rejecting", healthy, eventHealth},
		{"", summary{Health: health.Failing}, eventHealth},
	} {
		n := decodeNotification(c.stored, c.current, startTime)
		actual, _ := n.findEvent(c.current, startTime.Add(-time.Hour), startTime)
		if actual != c.expected {
			t.Errorf("%q, then %v: expected event %q, actual %q", c.stored, c.current, c.expected, actual)
		}
	}
}
