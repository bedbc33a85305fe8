package config

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxJobs        = 1000
	maxConnections = 1000
	maxBlockSize   = 100_000
	maxConcurrency = 256
)

// jobNamePattern matches the names that are safe in file names and URLs.
var jobNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

const jobNameRule = "up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit"

// A parsedJob is a Job with the positions that errors about other jobs refer to.
type parsedJob struct {
	*Job
	after []Text
	was   Text
}

func readJobs(s *section, entries []entry) []*Job {
	jobs := make([]parsedJob, len(entries))
	// Names become file names, and some file systems ignore letter case.
	owners := make(map[string]string)
	for i, e := range entries {
		name := e.key.text
		if !jobNamePattern.MatchString(name) {
			s.Addf(e.key.pos, "a job cannot be named %s; use %s", quoteUnlessSensitive(name), jobNameRule)
		} else if other, ok := owners[strings.ToLower(name)]; ok {
			s.Addf(e.key.pos, "the names %q and %q differ only in letter case; rename one", other, name)
		}
		owners[strings.ToLower(name)] = name
		jobs[i] = readJob(s.loader, e, s.has("http"))
	}
	for _, job := range jobs {
		if !job.was.IsSet() {
			continue
		}
		owner, ok := owners[strings.ToLower(job.FormerName)]
		if ok && (owner != job.Name || job.FormerName == job.Name) {
			s.Addf(job.was.Pos, "was names state that job %s uses; give a name that no current job has",
				quoteUnlessSensitive(owner))
		}
		owners[strings.ToLower(job.FormerName)] = job.Name
	}
	return sortJobs(s.loader, jobs)
}

// sortJobs sorts jobs topologically by after, and reports unknown names and cycles.
func sortJobs(l *loader, jobs []parsedJob) []*Job {
	byName := make(map[string]parsedJob)
	for _, job := range jobs {
		byName[job.Name] = job
	}
	names := slices.Sorted(maps.Keys(byName))
	var sorted []*Job
	var stack []string
	visited := make(map[string]bool)
	var visit func(parsedJob)
	visit = func(job parsedJob) {
		if visited[job.Name] {
			return
		}
		stack = append(stack, job.Name)
		for _, after := range job.after {
			if l.isFull() {
				break
			}
			dependency, isKnown := byName[after.Value]
			cycleStart := slices.Index(stack, after.Value)
			switch {
			case !isKnown:
				l.Addf(after.Pos, "after names no job of this file%s", l.suggestName(after.Value, names))
			case cycleStart >= 0:
				l.Addf(after.Pos, "after forms a cycle, so none of its jobs could run: %.200s after %s",
					strings.Join(stack[cycleStart:], " after "), after.Value)
			default:
				visit(dependency)
			}
		}
		stack = stack[:len(stack)-1]
		visited[job.Name] = true
		sorted = append(sorted, job.Job)
	}
	for _, job := range jobs {
		visit(job)
	}
	return sorted
}

func readJob(l *loader, e entry, hasHTTP bool) parsedJob {
	j := &Job{Name: e.key.text, Pos: e.key.pos}
	label := "job " + quoteUnlessSensitive(j.Name)
	s := newSection(l, label, e, jobKeys)
	if s == nil {
		return parsedJob{Job: j}
	}
	job := parsedJob{j, s.getNames("after"), s.getText("was")}
	for _, after := range job.after {
		j.After = append(j.After, after.Value)
	}
	j.FormerName = job.was.Value
	if j.FormerName != "" && !jobNamePattern.MatchString(j.FormerName) {
		s.reportInvalid("was", jobNameRule)
	}
	j.Spec = strings.TrimSpace(s.getString("schedule"))
	if s.getString("schedule") != "" {
		var err error
		if j.Schedule, err = parseSchedule(j.Spec); err != nil {
			l.Addf(s.getPos("schedule"), "schedule: %v", err)
		}
	}
	j.MaxFailedRecords = readMaxFailedRecords(s)
	j.MaxCleared, j.MaxUpdated = readWriteLimit(s, "max_cleared"), readWriteLimit(s, "max_updated")
	j.BlockSize = s.getInt("block_size", 1, maxBlockSize)
	j.MaxConcurrency = s.getInt("max_concurrency", 1, maxConcurrency)

	s.requireExactlyOne(label, "poll", "push")
	if poll, ok := s.getChild("poll"); ok {
		j.Poll = readPoll(poll, j)
	}
	if push, ok := s.getChild("push"); ok {
		j.Push = &Push{Key: push.getNames("key")}
		if !hasHTTP {
			l.Addf(push.pos, "push takes records over HTTP; add http: {listen: 127.0.0.1:8080} at the top level")
		}
	}
	steps := stepReader{job: j, lineByName: make(map[string]int)}
	j.Steps = steps.readSteps(s)
	if c, ok := s.getChild("on_complete"); ok {
		readHTTPURL(c, "webhook")
		j.OnComplete = &OnComplete{Webhook: c.getSecret("webhook"), Always: c.getString("when") == "always"}
	}
	if c, ok := s.getChild("on_delete"); ok {
		j.OnDelete = &OnDelete{
			Steps: steps.readSteps(c), Max: c.getShare("max"),
			Delay: c.getDuration("delay", 0), Excluded: c.getBool("excluded"),
		}
		if j.IsSourceReadOnce() {
			l.Addf(c.pos, "on_delete needs a table or query; deletions cannot be detected in files or pushed records")
		}
	}
	return job
}

// IsSourceReadOnce reports whether the job's rows cannot be read a second time,
// as is the case for files and pushed records.
func (j *Job) IsSourceReadOnce() bool { return j.Push != nil || j.Poll != nil && j.Poll.Files.IsSet() }

// useConnection returns the connection that the key name refers to, and raises its Concurrency to that
// of job. An unknown name returns a Connection with an empty Type.
func useConnection(s *section, name string, job *Job) *Connection {
	c, ok := s.config.Connections[s.getString(name)]
	if !ok {
		if s.getString(name) != "" && !s.isFull() {
			known := slices.Sorted(maps.Keys(s.config.Connections))
			s.Addf(s.getPos(name), "unknown connection %s%s",
				quoteUnlessSensitive(s.getNode(name).text), s.suggestName(s.getString(name), known))
		}
		return &Connection{}
	}
	c.Concurrency = max(c.Concurrency, job.MaxConcurrency)
	return c
}

func readPoll(s *section, job *Job) *Poll {
	p := &Poll{
		Pos: s.pos, From: useConnection(s, "from", job),
		Table: s.getText("table"), Where: s.getText("where"), Query: s.getText("query"), Files: s.getText("files"),
		Key: s.getNames("key"), Watermark: s.getNames("watermark"), Start: s.getText("start"),
		Overlap: s.getDuration("overlap", 0),
	}
	readSweep(s, p)
	if strings.EqualFold(p.Start.Value, "now") {
		p.Start.Value = "now"
	}
	s.requireExactlyOne("poll", "table", "query", "files")
	from := p.From
	switch {
	case from.Type == File:
		s.forbidKeys("is for a database, and from names a file connection",
			"table", "query", "where", "watermark", "start", "overlap", "sweep")
		if _, err := filepath.Match(p.Files.Value, ""); err != nil {
			s.reportInvalid("files", "a pattern such as *.csv")
		}
		if s.getString("move_to") != "" {
			p.MoveTo = resolvePath(from.Path, s.getString("move_to"))
			if p.MoveTo == from.Path {
				s.reportInvalid("move_to", "a directory other than the connection's path")
			}
		}
	case from.Type.IsDatabase():
		s.forbidKeys("is for a file connection, and from names a database", "files", "move_to")
		if s.has("query") {
			s.forbidKeys("goes with table; put the condition in the query", "where")
			if !s.has("key") {
				s.Addf(s.getPos("query"), "a query has no primary key; add key, with the columns that identify a row")
			}
		}
		if !s.has("watermark") {
			s.forbidKeys("is a value of the watermark; add watermark, or filter with where", "start")
		}
	case from.Type != "":
		s.Addf(s.getPos("from"), "poll reads a database or files, and %s is a %s connection",
			quoteUnlessSensitive(from.Name), from.Type)
	}
	return p
}
