package web

import (
	"strconv"

	"syncd/internal/rejects"
)

// A rootCausesView is the data of causes.html.
type rootCausesView struct {
	frame
	// Causes is one page of CauseCount causes. RejectCount covers all.
	Causes                  []*rejects.RootCause
	CauseCount, RejectCount int
	NextURL                 string
}

func readRootCauses(r *pageRequest) (view, error) {
	skipCount, err := r.parseNumber("skip")
	if err != nil {
		return nil, err
	}
	graph := rejects.NewGraph(r.backend.runner, r.getReadLimit())
	causes, err := graph.ListRootCauses(r.ctx)
	v := &rootCausesView{frame: r.newFrame("causes.html", "Rejects by root cause"), CauseCount: len(causes)}
	for _, cause := range causes {
		v.RejectCount += cause.TotalCount()
	}
	v.Causes = causes[min(skipCount, int64(len(causes))):]
	if len(v.Causes) > pageSize {
		v.Causes, v.NextURL = v.Causes[:pageSize], "rejects?skip="+strconv.FormatInt(skipCount+pageSize, 10)
	}
	if graph.IsPartial() {
		v.PendingText = "Linking rejects to their missing parents"
	}
	return v, err
}
