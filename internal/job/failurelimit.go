package job

import (
	"fmt"

	"syncd/internal/batch"
	"syncd/internal/config"
)

// getMaxFailed returns the job's max_failed_records as a batch.Config.MaxFailed.
func getMaxFailed(spec *config.Job) int {
	if spec.MaxFailedRecords == config.MaxFailedAuto {
		return batch.MaxFailedAuto
	}
	return spec.MaxFailedRecords
}

// describeFailureLimit returns the message of a run that exceeded max_failed_records.
func describeFailureLimit(spec *config.Job) string {
	const remedy = "; the next run takes up the rest, and -1 never stops"
	if spec.MaxFailedRecords == config.MaxFailedAuto {
		return fmt.Sprintf("over half of %d consecutive records failed, which max_failed_records (auto) does not allow",
			batch.FailureWindowSize) + remedy
	}
	return fmt.Sprintf("more records failed than max_failed_records (%d) allows", spec.MaxFailedRecords) + remedy
}
