package web

import (
	"regexp"
	"strings"
	"testing"
)

func TestAccessControl(t *testing.T) {
	tokenless, withToken := newFixture(t, ""), newFixture(t, "sesame")
	const bearer, pause = "Authorization: Bearer sesame", "POST /api/jobs/signups/pause"
	for _, c := range []struct {
		fixture                 *fixture
		expectedStatus, request string
		headers                 []string
	}{
		{tokenless, "200", "GET /", nil},
		{tokenless, "200", "GET /", []string{"Host: localhost:8080"}},
		{tokenless, "200", "GET /", []string{"Host: [::1]:8080"}},
		{tokenless, "403", "GET /", []string{"Host: other.example"}},
		{tokenless, "403", "GET /metrics", []string{"Host: 127.0.0.1.other.example"}},
		{tokenless, "403", pause, []string{"Origin: http://other.example"}},
		{tokenless, "403", pause, []string{"Origin: null"}},
		{tokenless, "403", pause, []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: document"}},
		{tokenless, "403", "GET /api/jobs", []string{"Sec-Fetch-Site: cross-site"}},
		{tokenless, "403", "GET /", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"}},
		{tokenless, "200", "GET /", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}},
		{tokenless, "405", "GET /api/jobs/signups/pause", nil},
		{withToken, "200", "GET /healthz", nil},
		{withToken, "401", "GET /", nil},
		{withToken, "401", "GET /metrics", []string{"Authorization: Bearer sesam"}},
		{withToken, "401", pause, []string{"Host: other.example"}},
		{withToken, "401", "POST /api/jobs/signups/records", nil},
		{withToken, "200", "GET /metrics", []string{bearer, "Host: sync.example"}},
		{withToken, "200", "GET /", []string{"Authorization: Basic bWU6c2VzYW1l"}},
		{withToken, "403", pause, []string{bearer, "Sec-Fetch-Site: cross-site"}},
	} {
		actual := c.fixture.sendRequest(c.request, nil, c.headers...)
		if !strings.HasPrefix(actual, c.expectedStatus) {
			t.Errorf("%s %q: expected %s, actual %.100s", c.request, c.headers, c.expectedStatus, actual)
		}
	}
	// No forbidden request has paused the job.
	for _, f := range []*fixture{tokenless, withToken} {
		f.expectMatches(f.sendRequest("GET /api/jobs/signups", nil, bearer), `"paused":false`)
	}
}

func TestEveryRouteChecksAccess(t *testing.T) {
	tokenless, withToken := newFixture(t, ""), newFixture(t, "sesame")
	wildcards := strings.NewReplacer(
		"{$}", "", "{job}", "signups", "{id}", "1", "{key...}", "1", "{file}", "console.css")
	for _, r := range withToken.server.listRoutes() {
		request := wildcards.Replace(r.pattern)
		expectStatus := func(f *fixture, pattern string, headers ...string) {
			t.Helper()
			actual := f.sendRequest(request, nil, headers...)
			if !regexp.MustCompile(`^(` + pattern + `) `).MatchString(actual) {
				t.Errorf("%s %q: expected %s, actual %.100s", request, headers, pattern, actual)
			}
		}
		const bearer, reader = "Authorization: Bearer sesame", "Authorization: Bearer sesame-reader"
		expectStatus(tokenless, "403", "Host: other.example")
		expectStatus(tokenless, "403", "Origin: http://other.example")
		expectStatus(withToken, "403", bearer, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe")
		if request != "GET /healthz" {
			expectStatus(withToken, "401")
			expectStatus(withToken, "401", "Authorization: Bearer other", "Sec-Fetch-Dest: document")
		}
		if regexp.MustCompile(`^POST|/api/|/metrics|\.csv$`).MatchString(request) {
			expectStatus(withToken, "403", bearer, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
		}
		if strings.HasPrefix(request, "GET") {
			expectStatus(withToken, "200|400|404", reader)
		} else {
			expectStatus(withToken, "403", reader)
		}
	}
	if len(tokenless.triggers)+len(withToken.triggers) > 0 {
		t.Error("a forbidden request or a GET has triggered a run")
	}
}
