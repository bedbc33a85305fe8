package fingerprint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"syncd/internal/config"
	"syncd/internal/ledger"
)

func listCommits(spec *config.Job) []*config.Step {
	return slices.DeleteFunc(slices.Clone(spec.AllSteps()), func(step *config.Step) bool { return step.Commit == nil })
}

// assignCommits sets the ID of each commit. A step continues a stored one of its Kind by name, else by
// content, else by key mapping, else as the only one that was edited. A removed step ranks below the others.
func (ids *IDs) assignCommits(spec *config.Job, stored []registration) {
	steps := listCommits(spec)
	m := &matcher{stored: stored}
	for _, step := range steps {
		current := ids.describeCommit(step, !slices.Contains(spec.Steps, step))
		current.Constants = formatConstants(step, spec)
		m.current = append(m.current, current)
	}
	for _, isRemoved := range []bool{false, true} {
		m.matchFirst(func(s, c registration) bool {
			return s.IsRemoved == isRemoved && !c.HasDefaultName && (c.Name == s.Name || c.Name == formatClaimName(s))
		}, acceptAnyCounts)
		m.matchFirst(func(s, c registration) bool {
			return s.IsRemoved == isRemoved && s.Content == c.Content
		}, acceptEqualCounts)
	}
	m.matchFirst(func(s, c registration) bool {
		return c.KeyMapping != "" && s.KeyMapping == c.KeyMapping
	}, acceptSinglePair)
	matchEditedSteps(m)
	ids.reportAmbiguousSteps(m, steps)

	ids.Registry.Steps = m.complete()
	for i := range ids.Registry.Steps {
		r := &ids.Registry.Steps[i]
		id := hashStepID(r.Kind, r.Number)
		if !r.IsRemoved {
			ids.commitIDs[steps[i].Commit] = id
		} else if r.HasDefaultName {
			r.Name = fmt.Sprintf("commit-%08x", uint32(id)) // Another step may now have its default name.
		}
	}
}

// formatClaimName returns the name by which a step continues stored. It differs from a default
// name, which another step may have after the edit.
func formatClaimName(stored registration) string {
	if stored.HasDefaultName {
		return "was-" + stored.Name
	}
	return stored.Name
}

func isActive(stored, _ registration) bool { return !stored.IsRemoved }

// matchEditedSteps matches the only unmatched step of a Kind with the only stored one. It does not
// if the step has also been moved or renamed, or has other constants, which suggests that it has replaced that one.
func matchEditedSteps(m *matcher) {
	for i, current := range m.current {
		candidates := m.listCandidates(current, isActive)
		if current.Number != 0 || len(candidates) != 1 || m.countCompetitors(candidates[0], isActive) != 1 {
			continue
		}
		stored := candidates[0]
		isRenamed := !stored.HasDefaultName && !current.HasDefaultName
		isMoved := findIndexInKind(m.stored, stored) != findIndexInKind(m.current, current)
		if !isRenamed && !isMoved && !replacesConstants(stored.Constants, current.Constants) {
			m.current[i].Number = stored.Number
		}
	}
}

func findIndexInKind(all []registration, r registration) int {
	sameKind := slices.DeleteFunc(slices.Clone(all), func(other registration) bool { return other.Kind != r.Kind })
	return slices.Index(sameKind, r)
}

// reportAmbiguousSteps adds a problem for each unmatched step that may continue a stored one.
// A step with a name of its own does not continue a removed step.
func (ids *IDs) reportAmbiguousSteps(m *matcher, steps []*config.Step) {
	mayContinue := func(s, c registration) bool { return !s.IsRemoved || c.HasDefaultName }
	for i, current := range m.current {
		candidates := m.listCandidates(current, mayContinue)
		if current.Number != 0 || len(candidates) == 0 {
			continue
		}
		var names []string
		for _, stored := range candidates {
			names = append(names, "`name: "+formatClaimName(stored)+"`")
		}
		remedy := "a new step needs another name"
		if !candidates[0].IsRemoved {
			remedy += ", and a step that it replaces must stay for one run, with such a name and `accept: false`"
		}
		if candidates[0].Content == "" {
			remedy += ". The numbers count such steps in the order in which release 0.1.0 ran them; " +
				"running the job once without the edit avoids this"
		}
		ids.Problems.Addf(steps[i].Pos, "cannot tell whether this step is new or has already written to %s; "+
			"if it ran before, identify it with %s; %s",
			steps[i].Commit.Object.Value, strings.Join(names, " or "), remedy)
	}
}

// describeCommit returns the registration of step, without a Number.
func (ids *IDs) describeCommit(step *config.Step, isInOnDelete bool) registration {
	commit := step.Commit
	effect := commit.Operation
	if effect == "insert" {
		effect = "upsert" // They share IDs, so that changing one to the other creates no duplicates.
	}
	var fields, keyFields []string
	for _, field := range commit.Fields {
		text := formatField(&field)
		fields = append(fields, text)
		isKey := func(key config.Text) bool { return strings.EqualFold(key.Value, field.Name.Value) }
		if commit.Operation != "insert" && slices.ContainsFunc(commit.Key, isKey) {
			keyFields = append(keyFields, text)
		}
	}
	slices.Sort(fields)
	slices.Sort(keyFields)
	scope := hashText(strconv.FormatBool(isInOnDelete), policyText[step.Policy], step.ForEach.Value)
	r := registration{
		Kind: joinName(effect, ids.ConnectionID(commit.To), commit.Object.Value),
		Name: step.Name, HasDefaultName: step.HasDefaultName,
		Content: hashText(scope, step.Accept.Value, hashText(keyFields...), hashText(fields...)),
	}
	if keyFields != nil {
		r.KeyMapping = hashText(scope, step.Accept.Value, hashText(keyFields...))
	}
	return r
}

func formatField(field *config.Field) string {
	value := field.Value.Value
	if field.Const != nil {
		value = formatLiteral(*field.Const)
	}
	return formatLine(strings.ToLower(field.Name.Value), value, formatTranslation(field))
}

// InferRegistry returns the registry of a job that release 0.1.0 ran with other steps than those of spec.
// hasHistory holds the step IDs in its ledger. The content of those steps is unknown.
func InferRegistry(spec *config.Job, hasHistory map[ledger.StepID]bool) ledger.Registry {
	var inferred []registration
	for _, current := range AssignIDs(spec, ledger.Registry{}).Registry.Steps {
		if current.Number > 1 {
			continue // The first step of its Kind has covered it.
		}
		for number := 1; number <= config.MaxSteps; number++ {
			if hasHistory[hashStepID(current.Kind, number)] {
				name := strings.ReplaceAll(joinName(current.Kind, strconv.Itoa(number)), "\x00", "-")
				inferred = append(inferred,
					registration{Kind: current.Kind, Number: number, Name: name, HasDefaultName: true})
			}
		}
	}
	return ledger.Registry{Steps: inferred}
}
