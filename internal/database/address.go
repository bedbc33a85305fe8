package database

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"syncd/internal/config"
)

// addressOptions are the URL options that can select another database or schema.
var addressOptions = []string{"socket", "host", "port", "dbname", "database", "service", "search_path"}

var searchPathPattern = regexp.MustCompile(`(?i)search[-_]path`)

// parseURL parses conn.URL. Its error omits the URL, whose options may be secret.
func parseURL(conn *config.Connection) (*url.URL, error) {
	u, err := url.Parse(conn.URL)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return u, nil
}

// formatAddress returns the host, the path and the addressOptions of conn.URL. The state stores the result as a
// target's identity, so the format must not change.
func formatAddress(conn *config.Connection) string {
	u, err := parseURL(conn)
	if err != nil {
		return "its url"
	}
	options := u.Query()
	parts := []string{u.Host + u.Path + u.Opaque}
	for _, name := range addressOptions {
		if options.Get(name) != "" {
			parts = append(parts, name+"="+options.Get(name))
		}
	}
	if searchPathPattern.MatchString(options.Get("options")) {
		parts = append(parts, "options="+options.Get("options"))
	}
	return strings.Join(parts, " ")
}

// ConnectionName returns the name of the database's connection in the config.
func (db *DB) ConnectionName() string { return db.conn.Name }
