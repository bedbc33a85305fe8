package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSteps is the maximum number of steps in a job.
const MaxSteps = 64

var (
	policies = map[string]Policy{
		"no_failures": NoFailures, "only_failures": OnlyFailures, "failures_only": OnlyFailures, "all": All,
	}
	expectations = map[string]Expectation{"any": AnyNumber, "one": One, "at_most_one": AtMostOne}
	writeRules   = map[string]WriteRule{
		"on_change": OnChange, "always": Always, "on_create": OnCreate, "if_empty": IfEmpty,
	}
	conflictPolicies = map[string]ConflictPolicy{
		"overwrite": OverwriteConflict, "keep": KeepConflict, "reject": RejectConflict,
	}
	missingPolicies = map[string]MissingPolicy{"reject": RejectMissing, "recreate": RecreateMissing, "skip": SkipMissing}

	// reservedWords cannot be variable names, because expressions give them another meaning.
	reservedWords = strings.Fields("true false nil not and or in matches contains startsWith endsWith " +
		"let if else row vars error")
)

// A stepReader reads the steps of one job, including those of on_delete, and numbers them
// consecutively.
type stepReader struct {
	job       *Job
	stepCount int
	// lineByName holds the line of each step that has been read.
	lineByName map[string]int
}

func (r *stepReader) readSteps(parent *section) []*Step {
	list := parent.getNode("steps")
	if list == nil {
		return nil
	}
	if len(list.items) == 0 {
		parent.Addf(parent.getPos("steps"), "steps must be a list of one or more steps, each starting with a dash")
	}
	var steps []*Step
	for _, item := range list.items {
		r.stepCount++
		if r.stepCount > MaxSteps {
			parent.Addf(item.pos, "a job has at most %d steps; split it into two jobs", MaxSteps)
			break
		}
		s := newSection(parent.loader, "a step", entry{item, item}, stepKeys)
		if s != nil {
			steps = append(steps, r.readStep(s))
		}
	}
	return steps
}

func (r *stepReader) readStep(s *section) *Step {
	step := &Step{
		Pos:     s.pos,
		Accept:  s.getExpression("accept"),
		Policy:  policies[s.getString("policy")],
		ForEach: s.getExpression("for_each"),
		Set:     readVariables(s),
		Log:     s.getExpression("log"),
		Fail:    s.getExpression("fail"),
	}
	if enrich, ok := s.getChild("enrich"); ok {
		step.Enrich = readEnrich(enrich, r.job)
	}
	if commit, ok := s.getChild("commit"); ok {
		step.Commit = readCommit(commit, r.job)
	}
	actions := listKeyNames(actionKeys)
	s.requireExactlyOne("a step", actions...)
	action := actions[max(0, slices.IndexFunc(actions, s.has))]
	step.Name = cmp.Or(s.getString("name"), fmt.Sprintf("%s-%d", action, r.stepCount))
	step.HasDefaultName = s.getString("name") == ""
	if line, ok := r.lineByName[step.Name]; ok {
		s.Addf(s.getPos("name"), "the step on line %d has the same name; rename one", line)
	}
	r.lineByName[step.Name] = s.pos.Line
	return step
}

func readVariables(s *section) []Assignment {
	set := s.getAssignments("set", "variable: expression")
	for _, a := range set {
		if !variableNamePattern.MatchString(a.Name.Value) {
			s.Addf(a.Name.Pos, "a variable cannot be named %s; use letters, digits and underscores, "+
				"starting with a letter", quoteUnlessSensitive(a.Name.Value))
		} else if slices.Contains(reservedWords, a.Name.Value) {
			s.Addf(a.Name.Pos, "%q is a reserved word in expressions; give the variable another name", a.Name.Value)
		}
	}
	return set
}

func readEnrich(s *section, job *Job) *Enrich {
	e := &Enrich{
		From:   useConnection(s, "from", job),
		Object: s.getText("object"),
		Match:  s.getAssignments("match", "field: expression"),
		Select: s.getNames("select"),
		Set:    readVariables(s),
		Expect: expectations[s.getString("expect")],
	}
	if e.From.Type == File {
		s.Addf(s.getPos("from"), "enrich searches a SaaS or a database, and %s is a file connection",
			quoteUnlessSensitive(e.From.Name))
	}
	if e.Set == nil {
		e.Set = []Assignment{{Text{"exists", s.pos}, Text{"len(found) > 0", s.pos}}}
	}
	return e
}

func readCommit(s *section, job *Job) *Commit {
	c := &Commit{
		To:              useConnection(s, "to", job),
		Object:          s.getText("object"),
		Operation:       s.getString("operation"),
		Key:             s.getNames("key"),
		Fields:          readFields(s),
		Set:             readVariables(s),
		OnConflict:      conflictPolicies[s.getString("on_conflict")],
		OnMissing:       missingPolicies[s.getString("on_missing")],
		AssignmentRules: s.getBool("assignment_rules"),
		AllowDuplicates: s.getBool("allow_duplicates"),
	}
	if c.To.Type.IsDatabase() && !s.has("on_missing") {
		c.OnMissing = RecreateMissing
	}
	size := s.getString("size")
	if strings.EqualFold(size, "streaming") {
		c.Streaming = true
	} else if n, err := strconv.Atoi(size); err == nil && n > 0 {
		c.Size = n
	} else if size != "" {
		s.reportInvalid("size", "a number of records, or streaming")
	}
	resolveCommitKey(s, c)
	validateCommitTarget(s, c)
	return c
}

// validateCommitTarget checks c against the type of its connection, and sets the operation of a file.
func validateCommitTarget(s *section, c *Commit) {
	to := c.To.Type
	if to != Salesforce && to != "" {
		s.forbidKeys("is for Salesforce only", "assignment_rules", "allow_duplicates")
	}
	if to == "" || s.unresolved["operation"] {
		return // The cause has been reported, or is suppressed by Options.NoSecrets.
	}
	if to == File || c.Operation == "insert" || c.Operation == "delete" {
		s.forbidKeys("is only for an upsert or an update", "on_conflict")
	}
	if to == File || c.Operation == "delete" {
		s.forbidKeys("is not for a delete or a file", "on_missing")
	}
	switch {
	case to == File:
		if s.has("operation") && c.Operation != "insert" {
			s.reportInvalid("operation", "insert, or omit it: a file is append-only")
		}
		c.Operation = "insert"
	case to.IsDatabase() && !s.has("operation"):
		s.Addf(s.pos, "a commit to a database needs operation: upsert, insert, update or delete")
	case c.Operation != "insert" && !s.has("key"):
		s.Addf(s.pos, "%s needs key: the field that identifies a record in the target, "+
			"such as an external id", c.Operation)
	case len(c.Key) > 1 && !to.IsDatabase():
		s.Addf(s.getPos("key"), "only a database takes several keys; join the columns into one external id")
	}
}

// resolveCommitKey checks that each part of c.Key names a field, ignoring case, and replaces it with
// that field's name. It also reports duplicate fields.
func resolveCommitKey(s *section, c *Commit) {
	mapped := make(map[string]Text)
	var names []string
	for _, f := range c.Fields {
		if first, ok := mapped[strings.ToLower(f.Name.Value)]; ok {
			s.Addf(f.Name.Pos, "%s is already mapped on line %d; keep one",
				quoteUnlessSensitive(f.Name.Value), first.Pos.Line)
		}
		mapped[strings.ToLower(f.Name.Value)] = f.Name
		names = append(names, f.Name.Value)
	}
	for i, part := range c.Key {
		if field, ok := mapped[strings.ToLower(part.Value)]; ok {
			c.Key[i].Value = field.Value
		} else if len(names) > 0 {
			s.Addf(part.Pos, "key %s is not among fields; map it there, or name a field that is%s",
				quoteUnlessSensitive(part.Value), s.suggestName(part.Value, names))
		}
	}
}

func readFields(s *section) []Field {
	var fields []Field
	for _, e := range s.getEntries("fields", "field: expression") {
		f, label := Field{Name: Text{e.key.text, e.key.pos}}, "field "+quoteUnlessSensitive(e.key.text)
		if e.value.kind == yaml.MappingNode {
			readFieldOptions(newSection(s.loader, label, e, fieldKeys), label, &f)
		} else {
			f.Value = s.readExpression(label, e.value)
		}
		fields = append(fields, f)
	}
	return fields
}

func readFieldOptions(s *section, label string, f *Field) {
	s.requireExactlyOne(label, "value", "const")
	f.Value = s.getExpression("value")
	f.Const = s.getLiteral("const")
	f.Default = s.getLiteral("default")
	f.Write = writeRules[s.getString("write")]
	f.SkipNull = s.getBool("skip_null")
	f.Truncate = s.getBool("truncate")
	if !s.has("map") {
		s.forbidKeys("is for values missing from map; to replace NULL, write value: column ?? 'text'", "default")
		return
	}
	if s.has("const") {
		s.forbidKeys("translates a value, not a const", "map")
	}
	f.Map = make(map[string]Literal)
	for _, e := range s.getEntries("map", "source value: target value") {
		literal := s.readLiteral("a value in map", e.value)
		if e.key.isNull() {
			f.MapNull = &literal
		} else {
			f.Map[e.key.text] = literal
		}
	}
}
