package config

// readWriteLimit reads max_cleared or max_updated. It returns nil for off.
func readWriteLimit(s *section, name string) *Share {
	text := s.getString(name)
	if text == "off" {
		return nil
	}
	share, ok := parseShare(text)
	if !ok {
		s.reportInvalid(name, "a percentage up to 100%%, such as 10%%, a count, or off")
	}
	return &share
}
