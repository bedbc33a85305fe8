package web

import (
	"net/http"
	"strings"
)

// A routeKind selects the exceptions to the access checks that apply to a route. The zero value has none.
type routeKind uint8

const (
	strictRoute routeKind = iota
	// pageRoute may be the target of a link on another site.
	pageRoute
	// publicRoute requires no token.
	publicRoute
)

type route struct {
	pattern string
	kind    routeKind
	handler http.Handler
}

// listRoutes returns every route. Only one whose method is POST may change anything.
func (s *Server) listRoutes() []route {
	newPageRoute := func(path string, read func(*pageRequest) (view, error)) route {
		return route{"GET " + path, pageRoute, s.newPageHandler(read)}
	}
	newActionRoute := func(path string, perform func(*pageRequest) (actionResult, error)) route {
		return route{"POST " + path, strictRoute, s.newActionHandler(perform)}
	}
	newJobRoute := func(pattern string, handle func(jobResource, *http.Request) response) route {
		return route{pattern, strictRoute, s.newJobHandler(handle)}
	}
	return []route{
		{"GET /healthz", publicRoute, s.newHandler(backend.checkHealth)},
		{"GET /metrics", strictRoute, s.metrics.newHandler()},
		{"GET /static/{file}", strictRoute, http.FileServerFS(staticFiles)},

		{"GET /api/jobs", strictRoute, s.newHandler(backend.listJobs)},
		newJobRoute("GET /api/jobs/{job}", jobResource.getStatus),
		newJobRoute("GET /api/jobs/{job}/runs", jobResource.listRuns),
		newJobRoute("GET /api/jobs/{job}/runs/{id}", jobResource.getRun),
		newJobRoute("GET /api/jobs/{job}/rejects", jobResource.listRejects),
		newJobRoute("GET /api/jobs/{job}/trace/{key...}", jobResource.getTrace),
		newJobRoute("POST /api/jobs/{job}/run", jobResource.triggerRun),
		newJobRoute("POST /api/jobs/{job}/pause", jobResource.pauseJob),
		newJobRoute("POST /api/jobs/{job}/resume", jobResource.resumeJob),
		newJobRoute("POST /api/jobs/{job}/retry", jobResource.retryRejects),
		{"POST /api/jobs/{job}/records", strictRoute, http.HandlerFunc(s.receivePush)},

		newPageRoute("/{$}", readOverview),
		newPageRoute("/search", readSearch),
		newPageRoute("/rejects", readRootCauses),
		newPageRoute("/jobs/{job}", readJob),
		newPageRoute("/jobs/{job}/runs", readRuns),
		newPageRoute("/jobs/{job}/runs/{id}", readRun),
		newPageRoute("/jobs/{job}/record", readRecord),
		newPageRoute("/jobs/{job}/rejects", readRejects),
		{"GET /rejects.csv", strictRoute, http.HandlerFunc(s.downloadRejects)},
		{"GET /jobs/{job}/rejects.csv", strictRoute, http.HandlerFunc(s.downloadRejects)},

		newActionRoute("/jobs/{job}/pause", performPause),
		newPageRoute("/jobs/{job}/resume", confirmResume),
		newActionRoute("/jobs/{job}/resume", performResume),
		newPageRoute("/jobs/{job}/run", confirmRun),
		newActionRoute("/jobs/{job}/run", performRun),
		newPageRoute("/jobs/{job}/sweep", confirmSweep),
		newActionRoute("/jobs/{job}/sweep", performSweep),
		newPageRoute("/jobs/{job}/approve", confirmApproval),
		newActionRoute("/jobs/{job}/approve", performApproval),
		newPageRoute("/jobs/{job}/retry", confirmRetry),
		newActionRoute("/jobs/{job}/retry", performRetry),
		newPageRoute("/jobs/{job}/drop", confirmDrop),
		newActionRoute("/jobs/{job}/drop", performDrop),
		newPageRoute("/jobs/{job}/runs/{id}/undo", confirmUndo),
		newActionRoute("/jobs/{job}/runs/{id}/undo", performUndo),
		newPageRoute("/jobs/{job}/runs/{id}/undo/result", readUndoResult),
	}
}

// newRouter returns the server's only handler. It checks access before it dispatches, so no route can omit that.
func (s *Server) newRouter() http.Handler {
	mux, kinds := http.NewServeMux(), map[string]routeKind{}
	for _, r := range s.listRoutes() {
		mux.Handle(r.pattern, r.handler)
		kinds[r.pattern] = r.kind
	}
	return s.restrictAccess(mux, func(r *http.Request) routeKind {
		_, pattern := mux.Handler(r)
		return kinds[pattern]
	})
}

// computeRootURL returns the URL of the overview relative to that of r, so that links work under a proxy's path prefix.
func computeRootURL(r *http.Request) string {
	return "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
}
