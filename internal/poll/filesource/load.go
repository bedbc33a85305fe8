package filesource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"syncd/internal/fault"
	"syncd/internal/format"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// maxListedProblems is the most files that the error of a load describes.
const maxListedProblems = 10

// A loader is one call of Source.Load.
type loader struct {
	source   *Source
	request  poll.Request
	sink     poll.Sink
	listedAt time.Time

	requiredColumns []string
	settingsDigest  uint64
	// usages is nil until resolveUsages is called.
	usages record.Usages

	cursor      *cursor
	savedCursor poll.Cursor
	group       fileGroup
	// scope and columns are those of the last call of sink.Begin.
	scope   poll.Scope
	columns record.Schema
	// setAside describes each file that was moved to rejectedSubdirectory, and
	// problems each other file that could not be read or moved.
	setAside, problems []string
}

func newLoader(source *Source, request poll.Request, sink poll.Sink, files []file) (*loader, error) {
	cursor, err := decodeCursor(request.Cursor, files)
	if err != nil {
		return nil, err
	}
	required := slices.DeleteFunc(slices.Clone(request.Columns), isAddedColumn)
	return &loader{
		source: source, request: request, sink: sink, listedAt: time.Now(),
		requiredColumns: required, settingsDigest: hashSettings(source.conn, required),
		cursor: cursor, savedCursor: request.Cursor,
	}, nil
}

func (l *loader) loadFiles(ctx context.Context, files []file) error {
	defer l.group.closeFiles()
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if l.group.isFull() || !l.cursor.canTrack(f) {
			if err := l.flushGroup(); err != nil {
				return err
			}
		}
		if !l.cursor.canTrack(f) {
			return errors.Join(l.saveCursor(), fault.New(fault.Config, "",
				"%s holds %d files that have been read, the most that a job tracks; set move_to, or remove old files",
				l.source.conn.Path, maxTrackedFiles))
		}
		if err := l.ignoreChanged(f, l.examineFile(ctx, f)); err != nil {
			return err
		}
	}
	if err := l.flushGroup(); err != nil {
		return err
	}
	return l.saveCursor()
}

// ignoreChanged returns err unless it is errChanged, which leaves f for a later load.
func (l *loader) ignoreChanged(f file, err error) error {
	if errors.Is(err, errChanged) {
		l.source.log.Debug("file is still being written", "file", f.name)
		return nil
	}
	return err
}

// examineFile adds f to the group if it is valid and remains to be queued or archived.
func (l *loader) examineFile(ctx context.Context, f file) error {
	state := l.cursor.getState(f)
	isSameVersion := state.Version == f.version
	if isSameVersion && state.Rejection == "" {
		l.markDone(f, state.Content)
		return nil
	}
	if err := l.resolveUsages(); err != nil {
		return err
	}
	if isSameVersion && state.RejectedSettings == hashUsages(l.settingsDigest, l.usages) {
		l.problems = append(l.problems, state.Rejection)
		return nil
	}
	options, err := format.NewFileOptions(l.source.conn, f.name)
	if err != nil {
		l.rejectInPlace(f, err)
		return nil
	}
	options.RequiredColumns, options.Usages = l.requiredColumns, l.usages
	stable, err := openStableFile(ctx, f, l.source.directory.resolvePath(f.name))
	if errors.Is(err, errChanged) {
		return err
	}
	if err != nil {
		l.problems = append(l.problems, fmt.Sprintf("%v; let syncd read the file", err))
		return nil
	}
	l.group.opened = append(l.group.opened, stable)
	return l.examineContent(stable, options, state)
}

// resolveUsages sets l.usages. It may call the job's targets, so an idle poll skips it.
func (l *loader) resolveUsages() error {
	if l.usages != nil {
		return nil
	}
	usages, err := l.request.ResolveUsages()
	if err != nil {
		return err
	}
	l.usages = record.Usages{}
	for path, field := range usages {
		if slices.ContainsFunc(l.source.key, func(key string) bool { return strings.EqualFold(key, path.String()) }) {
			field = record.FieldUsage{Usage: max(field.Usage, record.UsedAsText), IsRequired: true}
		}
		l.usages[path] = field
	}
	return nil
}

// examineContent validates f once it is stable, and compares it with its previous state.
func (l *loader) examineContent(f *stableFile, options format.Options, previous fileState) error {
	if err := f.waitUntilStable(l.listedAt); err != nil {
		return err
	}
	extendsPrevious, err := f.hasPrefix(previous.Content)
	if err != nil {
		return err
	}
	valid, err := validateFile(f, options)
	if formatErr, ok := errors.AsType[*format.Error](err); ok {
		return l.rejectFile(f.file, formatErr, extendsPrevious)
	}
	if err != nil {
		return err
	}
	if extendsPrevious {
		valid.content.ID = previous.Content.ID
	}

	isUnchanged := previous.Done && valid.content == previous.Content
	// A change of owner or mode changes the version but not ModTime, and is not a delivery.
	isDelivery := !isUnchanged || f.version.ModTime != previous.Version.ModTime
	valid.replay = previous.Replay
	mayOverwrite := l.request.Overwrites && valid.rowCount > 0 && isDelivery
	if mayOverwrite {
		// Another file may have overwritten this file's records since its last delivery.
		// Appending to a file does not deliver its earlier rows again.
		followsOtherFile := l.cursor.setLastFile(f.file, valid.content)
		isAppended := extendsPrevious && !isUnchanged
		valid.replay = valid.replay || followsOtherFile && !isAppended
	}
	if valid.rowCount > 0 {
		l.cursor.ValidatedSettings = l.settingsDigest
	}
	// The rows of an unchanged delivery go to the ledger too, which knows those that are to be resent.
	if isUnchanged && !valid.replay && !mayOverwrite {
		l.markDone(f.file, valid.content)
		return nil
	}
	l.cursor.setState(f.file, fileState{Content: valid.content, Replay: valid.replay})
	l.group.addToQueue(valid)
	return nil
}

// flushGroup queues the group's files and archives them. The first save fixes the
// rows' keys, in case a file grows after a crash; the second makes the rows durable.
func (l *loader) flushGroup() error {
	defer l.group.reset()
	if !l.group.hasWork() {
		return nil
	}
	if err := l.saveCursor(); err != nil {
		return err
	}
	for _, f := range l.group.toQueue {
		if err := l.ignoreChanged(f.file, l.queueFile(f)); err != nil {
			return err
		}
	}
	if err := l.saveCursor(); err != nil {
		return err
	}
	l.group.closeFiles() // Some network file systems cannot move an open file.
	for _, f := range l.group.toArchive {
		l.archiveFile(f)
	}
	return nil
}

func (l *loader) queueFile(f *validFile) error {
	if f.rowCount > 0 {
		if err := l.beginRead(f); err != nil {
			return err
		}
		if err := f.addRows(l.sink); err != nil {
			return err
		}
	}
	l.source.log.Info("read file", "file", f.name, "rows", f.rowCount)
	l.markDone(f.file, f.content)
	return nil
}

// beginRead prepares the sink for the rows of f.
func (l *loader) beginRead(f *validFile) error {
	hasOwnKey := len(l.source.key) > 0
	scope, columns := poll.Changes, f.buildSchema()
	if f.replay && !hasOwnKey { // With the job's own key, the ledger detects an overwritten record.
		scope = poll.Replay
	}
	// Each read costs a transaction, so files that cannot have a key in common share one.
	if !hasOwnKey && scope == l.scope && slices.Equal(columns.Names(), l.columns.Names()) {
		return nil
	}
	l.scope, l.columns = scope, columns
	return l.sink.Begin(scope, columns)
}

// markDone records that the sink has received all the rows of f.
func (l *loader) markDone(f file, c content) {
	l.cursor.setState(f, fileState{Version: f.version, Content: c, Done: true})
	if l.source.directory.archivePath != "" && !l.source.readOnly {
		l.group.toArchive = append(l.group.toArchive, f)
	}
}

// archiveFile moves f to move_to, unless it has changed.
func (l *loader) archiveFile(f file) {
	directory := l.source.directory
	_, err := directory.moveFile(f, directory.archivePath)
	if err == nil {
		l.cursor.deleteState(f)
	} else if !errors.Is(err, errChanged) {
		l.problems = append(l.problems,
			fmt.Sprintf("%s was read but cannot be moved: %v; let syncd write to both directories", f.name, err))
	}
}

// rejectFile moves an invalid file to rejectedSubdirectory. It leaves the file in place
// if the job is the likelier cause, having read no file under its current settings, or
// if the file extends one that was read, whose rows would return under new keys.
func (l *loader) rejectFile(f file, formatErr *format.Error, extendsPrevious bool) error {
	cause := fmt.Errorf("%s: %w", f.name, formatErr)
	mayBeConfigError := formatErr.Mismatch && l.cursor.ValidatedSettings != l.settingsDigest
	if l.source.readOnly || extendsPrevious || mayBeConfigError {
		l.rejectInPlace(f, cause)
		return nil
	}
	directory := l.source.directory
	path, err := directory.moveFile(f, directory.resolvePath(rejectedSubdirectory))
	if errors.Is(err, errChanged) {
		return err
	}
	if err != nil {
		l.rejectInPlace(f, fmt.Errorf("%w; it cannot be set aside: %w", cause, err))
		return nil
	}
	l.cursor.deleteState(f)
	if err := directory.writeErrorFile(f, path, cause); err != nil {
		l.source.log.Warn("cannot write the error file of a malformed file", "file", path, "error", err)
	}
	l.setAside = append(l.setAside, fmt.Sprintf("%v (set aside as %s)", cause, path))
	return nil
}

// rejectInPlace records why f cannot be read, so that it is not read again until it or the job changes.
func (l *loader) rejectInPlace(f file, cause error) {
	state := l.cursor.getState(f)
	state.Version = f.version
	state.Rejection = fmt.Sprintf("%.500v (left in place)", cause)
	state.RejectedSettings = hashUsages(l.settingsDigest, l.usages)
	l.cursor.setState(f, state)
	l.problems = append(l.problems, state.Rejection)
}

// saveCursor calls sink.Save if the cursor has changed.
func (l *loader) saveCursor() error {
	if len(l.savedCursor) == 0 && l.cursor.isEmpty() {
		return nil
	}
	encoded, err := l.cursor.encode()
	if err != nil || bytes.Equal(encoded, l.savedCursor) {
		return err
	}
	l.savedCursor = encoded
	return l.sink.Save(encoded)
}

// formatProblems lists up to maxListedProblems of problems, one on each line.
func formatProblems(problems []string) string {
	message := strings.Join(problems[:min(len(problems), maxListedProblems)], "\n")
	if len(problems) > maxListedProblems {
		message += fmt.Sprintf("\nand %d more files", len(problems)-maxListedProblems)
	}
	return message
}
