package fingerprint

import (
	"slices"

	"syncd/internal/ledger"
)

type registration = ledger.Registration

// A matcher gives each current registration the Number of the stored one that it continues.
// A current registration is unmatched while its Number is 0.
type matcher struct{ stored, current []registration }

// A matchRule reports whether current, which has the Kind of stored, may continue it.
type matchRule func(stored, current registration) bool

func (m *matcher) isMatched(stored registration) bool {
	return slices.ContainsFunc(m.current, func(r registration) bool { return hasSameID(r, stored) })
}

func hasSameID(a, b registration) bool { return a.Kind == b.Kind && a.Number == b.Number }

// listCandidates returns the unmatched stored registrations that rule lets current continue.
func (m *matcher) listCandidates(current registration, rule matchRule) []registration {
	return slices.DeleteFunc(slices.Clone(m.stored), func(stored registration) bool {
		return stored.Kind != current.Kind || !rule(stored, current) || m.isMatched(stored)
	})
}

// countCompetitors returns the number of unmatched current registrations that rule lets continue stored.
func (m *matcher) countCompetitors(stored registration, rule matchRule) int {
	count := 0
	for _, current := range m.current {
		if current.Number == 0 && current.Kind == stored.Kind && rule(stored, current) {
			count++
		}
	}
	return count
}

// matchFirst matches each unmatched registration with its first candidate, if isCertain is
// true for the number of its candidates and the number of competitors for that one.
func (m *matcher) matchFirst(rule matchRule, isCertain func(candidateCount, competitorCount int) bool) {
	for i, current := range m.current {
		if current.Number != 0 {
			continue
		}
		candidates := m.listCandidates(current, rule)
		if len(candidates) > 0 && isCertain(len(candidates), m.countCompetitors(candidates[0], rule)) {
			m.current[i].Number = candidates[0].Number
		}
	}
}

func acceptAnyCounts(int, int) bool { return true }

func acceptEqualCounts(candidateCount, competitorCount int) bool {
	return candidateCount == competitorCount
}

func acceptSinglePair(candidateCount, competitorCount int) bool {
	return candidateCount == 1 && competitorCount == 1
}

// complete gives each unmatched registration the lowest unused Number. It returns the
// current registrations, followed by the unmatched stored ones, which are marked as removed.
func (m *matcher) complete() []registration {
	for i, current := range m.current {
		isSame := func(other registration) bool { return hasSameID(other, current) }
		for m.current[i].Number == 0 {
			current.Number++
			if !slices.ContainsFunc(m.stored, isSame) && !m.isMatched(current) {
				m.current[i].Number = current.Number
			}
		}
	}
	all := slices.Clone(m.current)
	for _, stored := range m.stored {
		if !m.isMatched(stored) {
			stored.IsRemoved = true
			all = append(all, stored)
		}
	}
	return all
}
