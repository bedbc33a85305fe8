package config

import (
	"strconv"
	"strings"
)

// MaxFailedAuto is the Job.MaxFailedRecords for `max_failed_records: auto`.
const MaxFailedAuto = -2

func readMaxFailedRecords(s *section) int {
	text := s.getString("max_failed_records")
	if strings.EqualFold(text, "auto") {
		return MaxFailedAuto
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < -1 {
		s.reportInvalid("max_failed_records", "auto, a whole number, or -1 for no limit")
	}
	return count
}
