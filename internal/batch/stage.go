package batch

import (
	"context"
	"slices"

	"syncd/internal/ledger"
)

// A stage is a step with its relations to the other steps, and with what the
// run has learned about it.
type stage struct {
	*Step
	index int
	// One of these is set, if the step has a Lookup or a Write.
	lookupOptions LookupOptions
	writeOptions  WriteOptions
	// objectName is that of a write with a Differ.
	objectName string

	// precedesWrite is true for a lookup of an object that a later step writes.
	// lastWriterIndex is then the index of the last such step.
	precedesWrite   bool
	lastWriterIndex int
	// precedesAdoption is true if one of those steps has ExclusiveOwner.
	precedesAdoption bool
	// followsWrite is true for a lookup of an object that an earlier step writes.
	followsWrite bool
	// followsLookup is true for a write of an object that an earlier step looks up.
	followsLookup bool
	// objectLookups lists, for a write, every lookup of its object.
	objectLookups []*stage
	// keyOwnerWriters is, for a write, the result of listKeyOwnerWriters.
	keyOwnerWriters []*stage
	// writesRowObject is true for an on_delete write to an object that a step for live rows writes.
	writesRowObject bool
	// isBypassable is the result of canBypass. While its connection is unavailable, such a step defers its records.
	isBypassable bool
	// slotPool is the connection if the step is bypassable, so that it cannot take the other steps' slots, or else "".
	slotPool string
	// probe is the WriteOptions.Probe of a write, and for a lookup that of a write to its connection. It may be nil.
	probe func(context.Context) error

	// batchSize starts at the step's own, and shrinks if the target refuses that size.
	batchSize int
	// bulkMode starts at the step's own, and falls back towards BulkNever.
	bulkMode BulkMode
	canary   canary
	cache    lookupCache
	// keySnapshot is nil until a new row needs it.
	keySnapshot *ledger.KeySnapshot
	health      stageHealth
}

func newStages(config *Config) []*stage {
	var stages, lookups, writes []*stage
	for i := range config.Steps {
		s := &stage{Step: &config.Steps[i], index: i}
		stages = append(stages, s)
		switch {
		case s.Lookup != nil:
			s.lookupOptions = s.Lookup.Options()
			s.batchSize = s.lookupOptions.BatchSize
			lookups = append(lookups, s)
		case s.Write != nil:
			s.writeOptions = s.Write.Options()
			s.batchSize, s.bulkMode = s.writeOptions.BatchSize, s.writeOptions.BulkMode
			s.canary, s.probe = newCanary(config, s, config.QueuedCount), s.writeOptions.Probe
			if s.writeOptions.Differ != nil {
				s.objectName = s.writeOptions.Differ.Origin().Object
			}
			writes = append(writes, s)
		}
	}
	for _, write := range writes {
		for _, lookup := range lookups {
			if lookup.lookupOptions.Object == write.writeOptions.Object {
				linkLookupAndWrite(lookup, write)
			}
			if lookup.Connection == write.Connection && lookup.probe == nil {
				lookup.probe = write.probe
			}
		}
		write.keyOwnerWriters = listKeyOwnerWriters(write, writes)
		write.writesRowObject = write.OnDelete && slices.ContainsFunc(writes, func(other *stage) bool {
			return !other.OnDelete && other.writeOptions.Object == write.writeOptions.Object
		})
	}
	for _, s := range stages {
		if canBypass(s, writes) {
			s.isBypassable, s.slotPool = true, s.Connection
		}
	}
	return stages
}

// linkLookupAndWrite relates a lookup and a write of the same object.
func linkLookupAndWrite(lookup, write *stage) {
	write.objectLookups = append(write.objectLookups, lookup)
	if lookup.OnDelete != write.OnDelete {
		return // No record passes through both.
	}
	if lookup.index < write.index {
		lookup.precedesWrite, lookup.lastWriterIndex, write.followsLookup = true, write.index, true
		lookup.precedesAdoption = lookup.precedesAdoption || write.writeOptions.ExclusiveOwner
	} else {
		lookup.followsWrite = true
	}
}

// sendsBatches reports whether the stage makes batch requests.
func (s *stage) sendsBatches() bool {
	return s.Lookup != nil || s.Write != nil && s.bulkMode != BulkOnly
}
