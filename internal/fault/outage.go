package fault

// IsOutage reports whether err means that a connection is unavailable for now, and needs no change of config.
func IsOutage(err error) bool { return Is(err, Transient) || Is(err, Indeterminate) || Is(err, Quota) }
