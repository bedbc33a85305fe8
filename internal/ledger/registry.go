package ledger

import "slices"

// A Registry lists the connections and commit steps that a job has ever run with, so that each keeps
// its ID through edits. It is empty for a job that only release 0.1.0 has run. Its JSON is stored format.
type Registry struct {
	Connections []Registration `json:"connections,omitempty"`
	Steps       []Registration `json:"steps,omitempty"`
}

// A Registration describes a connection or a step as it last ran. Kind and Number determine its ID.
type Registration struct {
	// Kind is a connection's type, or a step's effect, connection ID and object.
	Kind string `json:"kind"`
	// Number counts from 1 within Kind, and is never reused.
	Number int    `json:"number"`
	Name   string `json:"name"`
	// HasDefaultName is true for a step that the config does not name.
	HasDefaultName bool `json:"default_name,omitzero"`
	// Content is the hash of a step's settings, or of a connection's address.
	Content string `json:"content,omitzero"`
	// KeyMapping is the hash of the settings that compute a step's target key. An insert has none.
	KeyMapping string `json:"key_mapping,omitzero"`
	// Constants describes the constant texts in the fields of an insert that no lookup guards.
	Constants string `json:"constants,omitzero"`
	// IsWritten is true for a connection that a commit uses.
	IsWritten bool `json:"written,omitzero"`
	// IsRemoved is true if the job no longer has it.
	IsRemoved bool `json:"removed,omitzero"`
}

// IsEmpty reports whether r has no registration.
func (r Registry) IsEmpty() bool { return len(r.Connections) == 0 && len(r.Steps) == 0 }

// Equal reports whether r and other have the same registrations in the same order.
func (r Registry) Equal(other Registry) bool {
	return slices.Equal(r.Connections, other.Connections) && slices.Equal(r.Steps, other.Steps)
}
