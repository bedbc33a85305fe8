package filesource

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
)

// collisionSuffix matches what atomicfile.Move inserts into a name that is taken.
var collisionSuffix = regexp.MustCompile(`-\d{8}T\d{6}Z(-\d+)?`)

// describeRejectedFiles describes each of the job's files that is still in rejectedSubdirectory.
func (d *directory) describeRejectedFiles() (descriptions []string) {
	// Glob returns an error only for a malformed pattern.
	names, _ := fs.Glob(os.DirFS(d.conn.Path), rejectedSubdirectory+"/*")
	isJobFile := func(name string) bool {
		isMatch, _ := path.Match(path.Base(d.pattern), path.Base(name))
		return isMatch
	}
	for _, name := range names {
		if strings.HasSuffix(name, errorFileSuffix) {
			continue
		}
		if isJobFile(name) || isJobFile(collisionSuffix.ReplaceAllString(name, "")) {
			descriptions = append(descriptions, fmt.Sprintf(
				"%s is malformed, for the reason in %s; correct it and move it back, or delete it",
				d.resolvePath(name), path.Base(name)+errorFileSuffix))
		}
	}
	return descriptions
}

// DescribeBadFiles implements poll.FileRejecter.
func (s *Source) DescribeBadFiles() (message string, ok bool) {
	if !s.hasExaminedAll {
		return "", false
	}
	return formatProblems(append(s.directory.describeRejectedFiles(), s.leftInPlace...)), true
}
