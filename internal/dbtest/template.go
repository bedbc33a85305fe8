package dbtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// dataDirectory is the name of a server's data directory within the directory of all its files.
const dataDirectory = "data"

// createDataDirectory creates the data directory in directory. Initialization takes seconds, so its result
// is kept in the user's cache directory as a template, which later servers copy.
func (e engine) createDataDirectory(directory string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	key := sha256.Sum256([]byte(e.banner + strings.ReplaceAll(strings.Join(e.initialize, " "), directory, "")))
	template := filepath.Join(cache, "syncd-test", "templates", fmt.Sprintf("%s-%x", e.version.Product, key[:8]))
	if err := e.ensureTemplate(template, directory); err != nil {
		return err
	}
	if err := copyDataDirectory(filepath.Join(directory, dataDirectory), template); err != nil {
		return err
	}
	return e.serve.grantAccess(directory)
}

func copyDataDirectory(destination, source string) error {
	// PostgreSQL refuses a data directory that other users can read.
	if err := os.Mkdir(destination, 0o700); err != nil {
		return err
	}
	return os.CopyFS(destination, os.DirFS(source))
}

// ensureTemplate creates template if it is missing, by initializing a data directory in directory.
// A file lock excludes other processes, and a rename keeps an interrupted copy from being used.
func (e engine) ensureTemplate(template, directory string) error {
	if err := os.MkdirAll(filepath.Dir(template), 0o755); err != nil {
		return err
	}
	lock := flock.New(template + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(template); err == nil {
		return nil
	}
	initializer := program{arguments: e.initialize, unprivileged: e.serve.unprivileged}
	if err := initializer.grantAccess(directory); err != nil {
		return err
	}
	if output, err := initializer.newCommand(directory).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", e.initialize[0], err, output)
	}
	data, partial := filepath.Join(directory, dataDirectory), template+".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	// Without auto.cnf, each MySQL server generates its own server_uuid.
	if err := os.RemoveAll(filepath.Join(data, "auto.cnf")); err != nil {
		return err
	}
	if err := os.CopyFS(partial, os.DirFS(data)); err != nil {
		return err
	}
	if err := os.Rename(partial, template); err != nil {
		return err
	}
	return os.RemoveAll(data)
}
