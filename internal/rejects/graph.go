package rejects

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/state"
)

// maxAncestorCount ends the search for a root in a cycle of references.
const maxAncestorCount = 32

// A Graph links the rejects whose parent is missing to the rejects of those parents, in any job. It
// caches what it has read, so it serves one request.
type Graph struct {
	runner *job.Runner
	// remainingReads is the number of rejects that may still be read. It is negative once a read was refused.
	remainingReads int
	parents        map[parentKind]parentIndex
	causes         map[*config.Job][]state.RejectCause
}

// A parentKind is a field by which the records of one object are referred to.
type parentKind struct{ connection, object, field string }

// A parentIndex is the jobs that write a parentKind, and their rejects by the field's value in lower case.
// Those have a Key, Step and Code and, if they may have a parent themselves, a Message.
type parentIndex struct {
	jobNames []string
	rejects  map[string]Reject
}

// NewGraph returns a Graph that reads at most readLimit rejects.
func NewGraph(runner *job.Runner, readLimit int) *Graph {
	return &Graph{
		runner: runner, remainingReads: readLimit,
		parents: map[parentKind]parentIndex{}, causes: map[*config.Job][]state.RejectCause{},
	}
}

// IsPartial reports whether the read limit was reached, so that results may lack links.
func (g *Graph) IsPartial() bool { return g.remainingReads < 0 }

// listCauses returns the causes of spec's rejects, each with one sample.
func (g *Graph) listCauses(ctx context.Context, spec *config.Job) ([]state.RejectCause, error) {
	if causes, ok := g.causes[spec]; ok {
		return causes, nil
	}
	jobState, err := g.runner.OpenState(ctx, spec)
	if err == nil {
		g.causes[spec], err = jobState.ListRejectCauses(ctx, math.MaxInt32, 1)
	}
	return g.causes[spec], err
}

// readAllParts returns partial with all of its parts, or nil if it is nil or no longer a reject.
func (g *Graph) readAllParts(ctx context.Context, partial *Reject) (*Reject, error) {
	if partial == nil {
		return nil, nil
	}
	jobState, err := g.runner.OpenState(ctx, partial.Job)
	if err != nil {
		return nil, err
	}
	stored, err := jobState.FindReject(ctx, partial.Key)
	if stored == nil {
		return nil, err
	}
	return &Reject{stored, partial.Job}, nil
}

func (g *Graph) scanRejects(ctx context.Context, spec *config.Job, scan state.RejectScan) iter.Seq2[Reject, error] {
	return func(yield func(Reject, error) bool) {
		if g.IsPartial() {
			return
		}
		jobState, err := g.runner.OpenState(ctx, spec)
		if err != nil {
			yield(Reject{}, err)
			return
		}
		for stored, err := range jobState.ScanRejects(ctx, scan) {
			g.remainingReads--
			if !yield(Reject{stored, spec}, err) || g.IsPartial() {
				return
			}
		}
	}
}

// A Parent is the record that a reject waits for.
type Parent struct {
	Reference
	// JobNames are the jobs that write such records.
	JobNames []string
	// Reject is the parent's own reject, or nil. It is found only if its job maps Field from a plain column.
	Reject *Reject
}

// FindParent returns nil unless child failed because its parent is missing.
func (g *Graph) FindParent(ctx context.Context, child Reject) (*Parent, error) {
	parent, err := g.findIndexedParent(ctx, child)
	if parent != nil && err == nil {
		parent.Reject, err = g.readAllParts(ctx, parent.Reject)
	}
	return parent, err
}

// findIndexedParent is FindParent with a Reject from the parentIndex.
func (g *Graph) findIndexedParent(ctx context.Context, child Reject) (*Parent, error) {
	reference, ok := parseReference(child.Message)
	if !ok {
		return nil, nil
	}
	commit := child.findCommit()
	if commit == nil {
		return nil, nil
	}
	kind := parentKind{commit.To.Name, reference.Object, reference.Field}
	index, err := g.loadParentIndex(ctx, kind)
	parent := &Parent{Reference: reference, JobNames: index.jobNames}
	if reject, ok := index.rejects[strings.ToLower(reference.Value)]; ok {
		parent.Reject = &reject
	}
	return parent, err
}

func (g *Graph) loadParentIndex(ctx context.Context, kind parentKind) (parentIndex, error) {
	if index, ok := g.parents[kind]; ok {
		return index, nil
	}
	index := parentIndex{}
	for _, spec := range g.runner.Config.Jobs {
		expression, ok := kind.findExpression(spec)
		if !ok {
			continue
		}
		index.jobNames = append(index.jobNames, spec.Name)
		if err := g.indexRejects(ctx, spec, expression, &index); err != nil {
			return index, err
		}
	}
	g.parents[kind] = index
	return index, nil
}

// indexRejects adds the rejects of spec to index, by the text of the named column. If that is the job's key, it
// reads no row, and the keys come from the index rejects_cause.
func (g *Graph) indexRejects(ctx context.Context, spec *config.Job, column string, index *parentIndex) error {
	jobState, err := g.runner.OpenState(ctx, spec)
	if err != nil {
		return err
	}
	summary, summaryErr := jobState.ReadSummary(ctx)
	causes, listErr := g.listCauses(ctx, spec)
	if err := errors.Join(summaryErr, listErr); err != nil {
		return err
	}
	if index.rejects == nil {
		index.rejects = make(map[string]Reject, min(summary.RejectCount, max(g.remainingReads, 0)))
	}
	for _, cause := range causes {
		scan := state.RejectScan{Cause: state.CauseID{Step: cause.Step, Code: cause.Code}}
		if slices.Contains(missingParentCodes, cause.Code) {
			scan.Parts |= state.RejectMessage
		}
		getValue := func(r Reject) string { return r.Key.String() }
		if !strings.EqualFold(column, summary.KeyColumns) {
			scan.Parts |= state.RejectRow
			getValue = func(r Reject) string { return r.getColumnText(column) }
		}
		for reject, err := range g.scanRejects(ctx, spec, scan) {
			if err != nil {
				return err
			}
			value := getValue(reject)
			if value != "" {
				reject.Columns, reject.Row = nil, nil // They would take most of the index's memory.
				index.rejects[strings.ToLower(value)] = reject
			}
		}
	}
	return nil
}

// findExpression returns the expression that spec maps to the field.
func (k parentKind) findExpression(spec *config.Job) (string, bool) {
	for _, step := range spec.Steps {
		commit := step.Commit
		if commit == nil || commit.To.Name != k.connection || !strings.EqualFold(commit.Object.Value, k.object) {
			continue
		}
		for _, field := range commit.Fields {
			if strings.EqualFold(field.Name.Value, k.field) {
				return field.Value.Value, true
			}
		}
	}
	return "", false
}

// FindRoot returns the furthest rejected ancestor of child, or nil if its parent has no reject or they form a cycle.
func (g *Graph) FindRoot(ctx context.Context, child Reject) (*Reject, error) {
	root, err := g.findIndexedRoot(ctx, child)
	if err != nil {
		return nil, err
	}
	return g.readAllParts(ctx, root)
}

// findIndexedRoot is FindRoot with a result from the parentIndex.
func (g *Graph) findIndexedRoot(ctx context.Context, child Reject) (*Reject, error) {
	var root *Reject
	for range maxAncestorCount {
		parent, err := g.findIndexedParent(ctx, child)
		if err != nil || parent == nil || parent.Reject == nil {
			return root, err
		}
		root, child = parent.Reject, *parent.Reject
	}
	return nil, nil
}

// A Group counts the rejects that failed in one step of one job with one code.
type Group struct {
	JobName, Step, Code string
	Count               int
}

func (g Group) contains(r *Reject) bool {
	return g.JobName == r.Job.Name && g.Step == r.Step && g.Code == r.Code
}

// A RootCause is a Group, without the rejects that wait for a rejected parent.
type RootCause struct {
	Group
	Sample Reject
	// Dependents count the rejects whose furthest rejected ancestor is in Group.
	Dependents []Group
}

// TotalCount returns Count plus the counts of Dependents.
func (c *RootCause) TotalCount() int {
	total := c.Count
	for _, dependent := range c.Dependents {
		total += dependent.Count
	}
	return total
}

// ListRootCauses returns the root causes of all jobs, by descending TotalCount.
func (g *Graph) ListRootCauses(ctx context.Context) ([]*RootCause, error) {
	var causes []*RootCause
	for _, spec := range g.runner.Config.Jobs {
		storedCauses, err := g.listCauses(ctx, spec)
		if err != nil {
			return nil, err
		}
		for _, stored := range storedCauses {
			causes = append(causes, &RootCause{
				Group:  Group{spec.Name, stored.Step, stored.Code, stored.Count},
				Sample: Reject{stored.Samples[0], spec},
			})
		}
	}
	for _, cause := range causes {
		if !slices.Contains(missingParentCodes, cause.Code) {
			continue
		}
		if err := g.moveToRoots(ctx, cause, causes); err != nil {
			return nil, err
		}
	}
	causes = slices.DeleteFunc(causes, func(c *RootCause) bool { return c.Count <= 0 && c.Dependents == nil })
	slices.SortStableFunc(causes, func(a, b *RootCause) int { return cmp.Compare(b.TotalCount(), a.TotalCount()) })
	return causes, nil
}

// moveToRoots moves each reject of cause that has a rejected ancestor to the Dependents of that ancestor's cause.
func (g *Graph) moveToRoots(ctx context.Context, cause *RootCause, causes []*RootCause) error {
	movedCounts := map[*RootCause]int{}
	scan := state.RejectScan{Cause: state.CauseID{Step: cause.Step, Code: cause.Code}, Parts: state.RejectMessage}
	var unmoved *Reject
	for child, err := range g.scanRejects(ctx, cause.Sample.Job, scan) {
		if err != nil {
			return err
		}
		root, err := g.findIndexedRoot(ctx, child)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(causes, func(c *RootCause) bool { return root != nil && c.contains(root) })
		if index < 0 {
			unmoved = new(child)
		} else {
			movedCounts[causes[index]]++
		}
	}
	for rootCause, count := range movedCounts {
		cause.Count -= count
		rootCause.Dependents = append(rootCause.Dependents, Group{cause.JobName, cause.Step, cause.Code, count})
	}
	sample, err := g.readAllParts(ctx, unmoved)
	if sample != nil {
		cause.Sample = *sample
	}
	return err
}
