package web

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"syncd/internal/redact"
)

const (
	// pageSize is the number of rows of a paged list.
	pageSize = 50
	// completeParameter, in a URL's query, requests a page with its slow parts.
	completeParameter = "complete"
	// quickReadLimit is the number of rejects that a page may read without completeParameter.
	quickReadLimit = 2000
	// noticeCookieName carries the result of an action to the page that follows it.
	noticeCookieName = "syncd_notice"
)

var (
	//go:embed static
	staticFiles embed.FS
	//go:embed templates
	templateFiles embed.FS

	// getTemplates returns, by file name, the layout with the template "content" of that file.
	getTemplates = sync.OnceValue(func() map[string]*template.Template {
		layout := template.Must(template.New("layout.html").Funcs(templateFunctions).
			ParseFS(templateFiles, "templates/shared/*.html"))
		filePaths, _ := fs.Glob(templateFiles, "templates/*.html") // The pattern is valid.
		templates := map[string]*template.Template{}
		for _, filePath := range filePaths {
			clone := template.Must(layout.Clone())
			templates[path.Base(filePath)] = template.Must(clone.ParseFS(templateFiles, filePath))
		}
		return templates
	})
)

// A frame is the data of layout.html, which every view embeds. Its URLs are relative to RootURL.
type frame struct {
	Title string
	// IsLive makes console.js refresh the page.
	IsLive bool
	// PendingText, if set, names the slow parts that the page lacks. console.js then fetches CompleteURL.
	PendingText string

	RootURL, SelfURL, CompleteURL string
	// JobName is "" on a page that is not about one job.
	JobName string
	// Notice is the result of the action that has led to the page.
	Notice   string
	CanWrite bool

	templateName string
}

// A view is the data of a page's template.
type view interface{ getFrame() *frame }

func (f *frame) getFrame() *frame { return f }

// JobURL returns the URL of the job's page or, with a subpath, of a page below it. pairs are query names and values.
func (f *frame) JobURL(subpath string, pairs ...string) string {
	return formatJobURL(f.JobName, subpath, pairs...)
}

// A pageRequest is a request for a page or an action of the console.
type pageRequest struct {
	// jobResource has only its backend unless the route has a {job} wildcard.
	jobResource
	http *http.Request
	// ctx is from backend.limitWait.
	ctx context.Context
}

// getValue returns a parameter of the query or the form.
func (r *pageRequest) getValue(name string) string { return r.http.FormValue(name) }

// isComplete reports whether the page is to include its slow parts.
func (r *pageRequest) isComplete() bool { return r.getValue(completeParameter) != "" }

// isRefresh reports whether console.js has sent r.
func isRefresh(r *http.Request) bool { return r.Header.Get("X-Requested-With") != "" }

func (r *pageRequest) newFrame(templateName, title string) frame {
	f := frame{templateName: templateName, Title: title, RootURL: computeRootURL(r.http), CanWrite: !isReadOnly(r.http)}
	if r.spec != nil {
		f.JobName = r.spec.Name
	}
	self := url.URL{Path: strings.TrimPrefix(r.http.URL.Path, "/"), RawQuery: r.http.URL.RawQuery}
	f.SelfURL = self.String()
	query := self.Query()
	query.Set(completeParameter, "1")
	self.RawQuery = query.Encode()
	f.CompleteURL = self.String()
	return f
}

// An errorView is the data of error.html.
type errorView struct {
	frame
	Message string
}

// newConsoleHandler returns a handler that calls handle with a pageRequest, and renders its error as a page.
func (s *Server) newConsoleHandler(handle func(*pageRequest) (response, error)) http.Handler {
	return s.newHandler(func(b backend, httpRequest *http.Request) response {
		ctx, release := b.limitWait(httpRequest.Context())
		defer release()
		r := &pageRequest{backend: b, http: httpRequest, ctx: ctx}
		var resp response
		var err error
		if httpRequest.PathValue("job") != "" {
			r.jobResource, err = b.openJob(ctx, httpRequest.PathValue("job"))
		}
		if err == nil {
			resp, err = handle(r)
		}
		if err == nil {
			return resp
		}
		status := findErrorStatus(err)
		v := &errorView{r.newFrame("error.html", http.StatusText(status)), redact.String(err.Error())}
		return renderView(status, v)
	})
}

// newPageHandler returns a handler that renders the result of read, with any notice that an action has left.
func (s *Server) newPageHandler(read func(*pageRequest) (view, error)) http.Handler {
	return s.newConsoleHandler(func(r *pageRequest) (response, error) {
		v, err := read(r)
		if err != nil {
			return response{}, err
		}
		cookies := r.http.CookiesNamed(noticeCookieName)
		if len(cookies) == 0 || isRefresh(r.http) {
			return renderView(http.StatusOK, v), nil
		}
		v.getFrame().Notice, _ = url.QueryUnescape(cookies[0].Value) // A malformed notice is empty.
		resp := renderView(http.StatusOK, v)
		resp.cookie = newNoticeCookie("", -1)
		return resp, nil
	})
}

func newNoticeCookie(notice string, maxAgeSeconds int) *http.Cookie {
	return &http.Cookie{
		Name: noticeCookieName, Value: url.QueryEscape(notice), Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
}

func renderView(status int, v view) response {
	var body bytes.Buffer
	if err := getTemplates()[v.getFrame().templateName].Execute(&body, v); err != nil {
		return newErrorResponse(http.StatusInternalServerError, "%v", err)
	}
	return response{status: status, contentType: "text/html; charset=utf-8", body: body.Bytes()}
}
