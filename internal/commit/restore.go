package commit

import (
	"slices"

	"syncd/internal/config"
	"syncd/internal/record"
)

// isSuspect reports whether the job may have written f after the backup from which Baseline was restored.
func (c *comparison) isSuspect(f trackedField) bool {
	_, hasEarlier := c.getEarlierHash(f)
	mayHaveWritten := hasEarlier || !c.Baseline.HasRecord // The job may have created the record since.
	return c.Baseline.Review.IsSuspect && mayHaveWritten && f.rule == config.OnChange && f.target.Updateable
}

// hasDiverged reports whether the target's value of f, old, may be one that the job wrote after the backup,
// although the source has the value of Baseline. It may also be an edit in the target.
func (c *comparison) hasDiverged(f trackedField, old record.Value) bool {
	isComparable := old.Kind != record.Absent || c.mayRevert()
	isMapped := c.row[f.index].Kind != record.Absent
	return c.isSuspect(f) && isMapped && !c.hasChanged(f) && isComparable && !c.isEqual(f, old)
}

// mayRevert reports whether a field for which hasDiverged is true is overwritten without approval.
func (c *comparison) mayRevert() bool {
	return c.Baseline.Review.MayRevert && c.step.compiled.spec.OnConflict == config.OverwriteConflict
}

// isComparisonOnly reports whether only a restore, and no sign of a change in the source, has caused the read.
func (c *comparison) isComparisonOnly() bool {
	return c.Baseline.Review.IsSuspect && !c.mayRevert() && !slices.ContainsFunc(c.tracked, c.hasChanged)
}
