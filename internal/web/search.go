package web

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"syncd/internal/config"
	"syncd/internal/trace"
)

// maxConcurrentSearches is the number of jobs that one request searches at a time.
const maxConcurrentSearches = 3

// A searchView is the data of search.html.
type searchView struct {
	frame
	Text string
	// SelectedJobName is "" to search all of Jobs.
	SelectedJobName string
	Jobs            []*config.Job
	Matches         []trace.Match
	// Warnings say which jobs may have further matches, and why.
	Warnings []string
}

func readSearch(r *pageRequest) (view, error) {
	v := &searchView{
		frame: r.newFrame("search.html", "Find a record"),
		Text:  r.getValue("q"), SelectedJobName: r.getValue("job"), Jobs: r.backend.runner.Config.Jobs,
	}
	if v.Text == "" {
		return v, nil
	}
	if err := trace.ValidateSearchText(v.Text); err != nil {
		return nil, newRequestError(http.StatusBadRequest, "%v", err)
	}
	specs, err := r.backend.selectJobs(r.ctx, v.SelectedJobName)
	if err != nil {
		return nil, err
	}
	searches := make([]*trace.Search, len(specs))
	for i, spec := range specs {
		if searches[i], err = trace.FindKey(r.ctx, r.backend.runner, spec, v.Text); err != nil {
			return nil, err
		}
	}
	if !r.isComplete() {
		v.PendingText = "Searching target IDs and source rows"
	} else if err := completeSearches(r.ctx, searches); err != nil {
		return nil, err
	}
	for i, search := range searches {
		v.Matches = append(v.Matches, search.Matches...)
		if search.SourceError != "" {
			v.Warnings = append(v.Warnings, "The source of "+specs[i].Name+" was not searched: "+search.SourceError)
		}
		if search.IsFull() {
			v.Warnings = append(v.Warnings, specs[i].Name+" may have more matches. Add a word to narrow the search.")
		}
	}
	return v, nil
}

// completeSearches searches the ledgers by target ID and then, unless that is conclusive, the sources.
func completeSearches(ctx context.Context, searches []*trace.Search) error {
	for _, search := range searches {
		if err := search.FindRecordID(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(searches, func(search *trace.Search) bool { return search.IsConclusive }) {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentSearches)
	for _, search := range searches {
		group.Go(func() error { return search.FindRows(ctx) })
	}
	return group.Wait()
}
