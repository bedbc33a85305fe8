package render_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"syncd/internal/render"
)

func TestRejectPrinters(t *testing.T) {
	failedAt := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	view := render.RejectView{
		Job: "accounts", Key: "=1\x1b", Step: "send", Code: "BAD", Message: "<a>\n\xff", Attempts: 2,
		FirstAt: failedAt, LastAt: failedAt, Retry: "next run", Row: map[string]*string{"name": nil, "id": new("1")},
	}
	for name, c := range map[string]struct {
		newPrinter func(io.Writer) render.RejectPrinter
		expected   string
	}{
		"text": {render.NewTextRejectPrinter,
			"accounts, key =1 : failed 2 times in send; retry: next run\n  BAD: <a> \ufffd\n"},
		"JSON": {render.NewJSONRejectPrinter,
			`{"job":"accounts","key":"=1\u001b","step":"send","code":"BAD","message":"\u003ca\u003e\n` + "\ufffd" +
				`","attempts":2,"first_failed":"2027-01-04T09:00:00Z","last_failed":"2027-01-04T09:00:00Z",` +
				`"retry":"next run","row":{"id":"1","name":null}}` + "\n"},
	} {
		var out strings.Builder
		printer := c.newPrinter(&out)
		if err := printer.Print(view); err != nil {
			t.Fatal(err)
		}
		if err := printer.Close(); err != nil {
			t.Fatal(err)
		}
		if out.String() != c.expected {
			t.Errorf("%s:\n  actual %q\nexpected %q", name, out.String(), c.expected)
		}
	}
}
