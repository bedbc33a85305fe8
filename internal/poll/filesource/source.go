// Package filesource reads the files in a directory, oldest first.
//
// Each file is read twice: once to validate it and compute its digest, and once
// to queue its rows. A malformed file therefore queues nothing, and a row's key
// can depend on the content of the whole file.
package filesource

import (
	"context"
	"log/slog"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/format"
	"syncd/internal/notation"
	"syncd/internal/poll"
)

// The columns that are added to each row. They are its key unless the job sets one.
const (
	// FileColumn holds the file's name, "#" and a digest of its content.
	FileColumn = "_file"
	// RowColumn numbers the file's records from 1.
	RowColumn = "_row"
)

// A Source reads the files of one job.
type Source struct {
	conn      *config.Connection
	log       *slog.Logger
	directory *directory
	// key names the job's key columns. If it is empty, the key is FileColumn and RowColumn.
	key      []string
	readOnly bool

	// hasExaminedAll is true if the latest Load has reached the last file. leftInPlace is then its loader.problems.
	hasExaminedAll bool
	leftInPlace    []string
}

var (
	_ poll.Source       = (*Source)(nil)
	_ poll.FileRejecter = (*Source)(nil)
)

// Open validates spec and checks that its directory is readable. It changes nothing.
func Open(spec *config.Poll, log *slog.Logger) (*Source, error) {
	// The pattern may match any extension, so ".csv" is a placeholder: this checks only the connection.
	if _, err := format.NewFileOptions(spec.From, ".csv"); err != nil {
		return nil, fault.New(fault.Config, "", "%s: %v", spec.From.Pos, err)
	}
	directory, err := openDirectory(spec)
	if err != nil {
		return nil, err
	}
	s := &Source{conn: spec.From, log: log, directory: directory}
	for _, column := range spec.Key {
		s.key = append(s.key, column.Value)
	}
	return s, nil
}

// DescribeFormat returns the metadata that every source on conn has. It omits the key.
func DescribeFormat(conn *config.Connection) poll.Metadata {
	return poll.Metadata{
		Notation: &notation.Notation{Decimal: conn.Decimal, DateFormat: conn.DateFormat}, MayOmit: true,
	}
}

// Metadata implements poll.Source.
func (s *Source) Metadata() poll.Metadata {
	metadata := DescribeFormat(s.conn)
	metadata.Key = s.key
	if len(s.key) == 0 {
		metadata.Key, metadata.Unique = []string{FileColumn, RowColumn}, true
	}
	return metadata
}

// Load reads the complete files that have not been read. It continues past files
// that cannot be read or moved, and then lists them in a fault of class Reject.
func (s *Source) Load(ctx context.Context, request poll.Request, sink poll.Sink) error {
	s.hasExaminedAll = false
	files, err := s.directory.listFiles()
	if err != nil {
		return err
	}
	l, err := newLoader(s, request, sink, files)
	if err != nil {
		return err
	}
	if err := l.loadFiles(ctx, files); err != nil {
		return err
	}
	s.hasExaminedAll, s.leftInPlace = true, l.problems
	if len(l.setAside)+len(l.problems) == 0 {
		return nil
	}
	return fault.New(fault.Reject, "BAD_FILE", "%s", formatProblems(append(l.setAside, l.problems...)))
}

// SetReadOnly implements poll.Source: Load moves no file.
func (s *Source) SetReadOnly() { s.readOnly = true }

// Close implements poll.Source.
func (s *Source) Close() error { return nil }
