package webhook

import (
	"encoding/json/v2"
	"slices"
	"time"

	"syncd/internal/health"
)

// This file decides what to post. Its functions do no I/O and read no clock.

const (
	// newRejectsInterval is the shortest time between two posts that report only new rejects.
	newRejectsInterval = time.Hour
	// A job is flapping if it has had flapPostCount posts within flapWindow. An improvement is
	// then posted no sooner than flapDelay after the previous post. A new problem is never delayed.
	flapPostCount = 10
	flapWindow    = time.Hour
	flapDelay     = 15 * time.Minute

	// delayCode stands for the codes of health.IsDelay, which one fault causes in quick succession.
	delayCode = "DELAY"
)

// A summary is the part of a job's health whose change is posted.
type summary struct {
	Health health.Level `json:"health"`
	// Codes is sorted. It is empty unless Health is health.Degraded.
	Codes []string `json:"codes,omitempty"`
}

// summarize ignores health.CodeNotRun, with which every new job begins.
func summarize(result health.Result) summary {
	if result.Health != health.Degraded {
		return summary{Health: result.Health}
	}
	var codes []string
	for _, problem := range result.Problems {
		if health.IsDelay(problem.Code) {
			codes = append(codes, delayCode)
		} else if problem.Code != health.CodeNotRun {
			codes = append(codes, problem.Code)
		}
	}
	if codes == nil {
		return summary{Health: health.Healthy}
	}
	return summary{Health: health.Degraded, Codes: sortCodes(codes)}
}

func sortCodes(codes []string) []string { return slices.Compact(slices.Sorted(slices.Values(codes))) }

// isWorseThan reports whether s has a problem that a receiver of other does not know about.
func (s summary) isWorseThan(other summary) bool {
	if s.Health == health.Failing || other.Health == health.Failing {
		return other.Health != health.Failing
	}
	return slices.ContainsFunc(s.Codes, func(code string) bool { return !slices.Contains(other.Codes, code) })
}

// isRecoveryFromRejects reports whether s is healthy, and previous has rejects.
func (s summary) isRecoveryFromRejects(previous summary) bool {
	return s.Health == health.Healthy && slices.Contains(previous.Codes, health.CodeRejects)
}

func (s summary) equal(other summary) bool {
	return s.Health == other.Health && slices.Equal(s.Codes, other.Codes)
}

// A notification is what a job's webhook has been told. Its JSON is stored format.
type notification struct {
	summary
	// PostedAt holds the times of the changes that were posted within flapWindow of the last.
	PostedAt []time.Time `json:"posted_at,omitempty"`
	// NewestRejectAt is the first failure of the newest reject that a post has counted.
	NewestRejectAt time.Time `json:"newest_reject_at,omitzero"`
	// RejectsPostedAt is the time of the last post that reported only new rejects.
	RejectsPostedAt time.Time `json:"rejects_posted_at,omitzero"`
	// ClaimedUntil is set before a post, and cleared by its success. Until then no process posts a change.
	ClaimedUntil time.Time `json:"claimed_until,omitzero"`
}

// decodeNotification decodes stored. State format 1 stored a condition or "", which says less than a
// summary, so it is taken to mean current if it can. Rejects up to knownUntil then count as posted.
func decodeNotification(stored string, current summary, knownUntil time.Time) notification {
	var n notification
	if json.Unmarshal([]byte(stored), &n) == nil {
		return n
	}
	n = notification{Health: health.Healthy, NewestRejectAt: knownUntil}
	switch {
	case current.Health == health.Paused, condition(stored) == failing && current.Health != health.Healthy:
		n.summary = current
	case condition(stored) == failing:
		n.Health = health.Failing
	case condition(stored) == rejecting:
		n.summary = summary{Health: health.Degraded, Codes: []string{health.CodeRejects}}
		if slices.Contains(current.Codes, health.CodeInDoubt) {
			n.Codes = sortCodes(append(n.Codes, health.CodeInDoubt))
		}
	}
	return n
}

func (n notification) encode() string {
	text, _ := json.Marshal(n) // Only a time outside the years 0 to 9999 is an error.
	return string(text)
}

// An event is the reason for a post.
type event string

const (
	eventHealth  event = "health"
	eventRejects event = "rejects"
	eventRun     event = "run"
)

// findEvent returns the event to post and the notification that follows its delivery, or "" and n.
func (n notification) findEvent(current summary, newestRejectAt, now time.Time) (event, notification) {
	if now.Before(n.ClaimedUntil) {
		return "", n
	}
	next := n
	next.NewestRejectAt, next.ClaimedUntil = newestRejectAt, time.Time{}
	recent := slices.DeleteFunc(slices.Clone(n.PostedAt), func(t time.Time) bool { return now.Sub(t) > flapWindow })
	isFlapping := len(recent) >= flapPostCount && now.Sub(recent[len(recent)-1]) < flapDelay
	switch {
	case current.isWorseThan(n.summary), !current.equal(n.summary) && !isFlapping:
		next.summary, next.PostedAt = current, slices.Concat(recent, []time.Time{now})
		if isFlapping && current.Health == health.Degraded {
			// The earlier codes stay, so that two problems that alternate are not posted in turn.
			next.Codes = sortCodes(slices.Concat(n.Codes, current.Codes))
		}
		return eventHealth, next
	case newestRejectAt.After(n.NewestRejectAt) && now.Sub(n.RejectsPostedAt) >= newRejectsInterval:
		next.RejectsPostedAt = now
		return eventRejects, next
	}
	return "", n
}
