package filesource

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"syncd/internal/atomicfile"
	"syncd/internal/config"
	"syncd/internal/fault"
)

const (
	// rejectedSubdirectory receives malformed files.
	rejectedSubdirectory = "rejected"
	// errorFileSuffix is appended to the name of a rejected file to name the file that explains why.
	errorFileSuffix = ".error.txt"
)

// temporaryName matches the names that programs give to files that they are still writing.
var temporaryName = regexp.MustCompile(
	`(?i)(^|/)[.~][^/]*$|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock)(\.[a-z]+)?$`)

// A directory lists and moves the files of a job.
type directory struct {
	conn    *config.Connection
	pattern string
	// archivePath is the directory that move_to names, or "" if files stay where they are.
	archivePath string
}

// A file is a directory entry as it was when the directory was listed.
type file struct {
	// name is the path relative to the directory.
	name    string
	version fileVersion
}

func openDirectory(spec *config.Poll) (*directory, error) {
	pattern := path.Clean(spec.Files.Value)
	if _, err := path.Match(pattern, ""); err != nil || !fs.ValidPath(pattern) {
		return nil, fault.New(fault.Config, "", "%s: files: %q is not a pattern within %s; write one such as *.csv",
			spec.Files.Pos, spec.Files.Value, spec.From.Path)
	}
	d := &directory{conn: spec.From, pattern: foldExtensionCase(pattern)}
	if filepath.IsAbs(spec.MoveTo) {
		d.archivePath = filepath.Clean(spec.MoveTo)
	} else if spec.MoveTo != "" {
		d.archivePath = d.resolvePath(spec.MoveTo)
	}
	if d.archivePath == d.resolvePath(path.Dir(pattern)) {
		return nil, fault.New(fault.Config, "", "%s: move_to is the directory that is polled; name another", spec.Pos)
	}
	if err := d.checkReadable(); err != nil {
		return nil, err
	}
	return d, nil
}

// foldExtensionCase returns pattern with a case-insensitive extension, so that *.csv matches DATA.CSV.
func foldExtensionCase(pattern string) string {
	ext := path.Ext(pattern)
	if ext == "" || strings.ContainsFunc(ext[1:], func(r rune) bool { return !unicode.IsLetter(r) }) {
		return pattern
	}
	var b strings.Builder
	b.WriteString(strings.TrimSuffix(pattern, ext[1:]))
	for _, r := range ext[1:] {
		fmt.Fprintf(&b, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
	}
	return b.String()
}

func (d *directory) resolvePath(name string) string { return filepath.Join(d.conn.Path, name) }

// checkReadable returns an error for a missing or unreadable directory, which fs.Glob treats as empty.
func (d *directory) checkReadable() error {
	dir, err := os.Open(d.conn.Path + string(filepath.Separator))
	if err != nil {
		return fault.New(fault.Config, "", "%s: %v; create the directory and let syncd read it, or correct path",
			d.conn.Pos, err)
	}
	return dir.Close()
}

// listFiles returns the regular files that match the pattern, oldest first.
func (d *directory) listFiles() ([]file, error) {
	if err := d.checkReadable(); err != nil {
		return nil, err
	}
	names, err := fs.Glob(os.DirFS(d.conn.Path), d.pattern)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, name := range names {
		if temporaryName.MatchString(name) || d.isArchivedOrRejected(name) {
			continue
		}
		version, err := statVersion(d.resolvePath(name))
		if errors.Is(err, errChanged) {
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, version})
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.version.ModTime, b.version.ModTime) })
	return files, nil
}

// isArchivedOrRejected reports whether a pattern such as */*.csv has matched a file that was already moved.
func (d *directory) isArchivedOrRejected(name string) bool {
	if !strings.Contains(name, "/") {
		return false
	}
	return strings.HasPrefix(name, rejectedSubdirectory+"/") || filepath.Dir(d.resolvePath(name)) == d.archivePath
}

// moveFile moves f into the directory destination and returns its new path. It
// returns errChanged if f has changed since it was listed.
func (d *directory) moveFile(f file, destination string) (string, error) {
	from := d.resolvePath(f.name)
	if err := f.version.checkCurrent(from); err != nil {
		return "", err
	}
	return atomicfile.Move(from, filepath.Join(destination, filepath.Base(f.name)))
}

// writeErrorFile explains why f was moved to rejectedPath. It replaces the
// explanation for an earlier file, and follows no symbolic link.
func (d *directory) writeErrorFile(f file, rejectedPath string, cause error) error {
	out, err := os.OpenFile(rejectedPath+errorFileSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%v\nNone of its records was queued. Correct the file and move it back to %s.\n",
		cause, filepath.Dir(d.resolvePath(f.name)))
	return errors.Join(err, out.Close())
}
