package database

import (
	"crypto/tls"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"syncd/internal/config"
)

// A postgresSetting is a run-time parameter and its value.
type postgresSetting struct{ name, value string }

// postgresFixedSettings override the defaults that would change how a value is formatted or parsed, or truncate a
// result. Parameters that give the user's SQL or data its meaning keep the server's value: the field order of
// DateStyle, standard_conforming_strings, and lc_monetary, which says where a money value's decimal point is.
var postgresFixedSettings = []postgresSetting{
	{"DateStyle", "ISO"},
	{"IntervalStyle", "postgres"},
	{"extra_float_digits", "3"},
	{"bytea_output", "hex"},
	{"array_nulls", "on"},
	{"quote_all_identifiers", "off"},
	{"gin_fuzzy_search_limit", "0"},
}

func listWriteSettings(conn *config.Connection) []postgresSetting {
	return []postgresSetting{
		// At the default cost, the planner would scan a medium-sized table for each batch.
		{"random_page_cost", "1"},
		newLockTimeoutSetting(conn, true),
		{"idle_in_transaction_session_timeout", fmt.Sprint(idleTimeoutSeconds, "s")},
	}
}

func newLockTimeoutSetting(conn *config.Connection, writable bool) postgresSetting {
	return postgresSetting{"lock_timeout", fmt.Sprint(getLockWait(conn, writable).Milliseconds(), "ms")}
}

// listTransactionSettings returns the settings of every transaction. Of two with one name, the later applies.
func listTransactionSettings(urlSettings []postgresSetting, zone *time.Location, encoding string) []postgresSetting {
	settings := slices.Concat(urlSettings, postgresFixedSettings, []postgresSetting{{"client_encoding", encoding}})
	if zone != nil && zone != time.Local {
		settings = append(settings, postgresSetting{"TimeZone", zone.String()})
	}
	return settings
}

// formatSettings returns a statement that applies settings until the end of the transaction.
func formatSettings(settings []postgresSetting) string {
	var d postgresDialect
	calls := make([]string, len(settings))
	for i, setting := range settings {
		calls[i] = fmt.Sprintf("pg_catalog.set_config(%s, %s, true)",
			d.formatText(setting.name), d.formatText(setting.value))
	}
	return "SELECT " + strings.Join(calls, ", ")
}

// isIgnoredLibpqOption reports whether an option of libpq, which pgx takes for a run-time parameter, can be dropped
// without weakening the connection. syncd always uses TCP keepalives and at least TLS 1.2, and never GSSAPI. Any
// other option, such as gssencmode=require or sslcrl, reaches the server, which refuses it by name.
func isIgnoredLibpqOption(name, value string) bool {
	switch name {
	case "client_encoding", "fallback_application_name", "gssdelegation", "gsslib", "keepalives", "keepalives_count",
		"keepalives_idle", "keepalives_interval", "load_balance_hosts", "sslcompression", "tcp_user_timeout":
		return true
	case "gssencmode":
		return value == "disable" || value == "prefer"
	case "requiressl":
		return value == "0"
	case "ssl_min_protocol_version":
		version, ok := tlsVersions[strings.ToLower(value)]
		return ok && version <= tls.VersionTLS12
	}
	return false
}

// splitRuntimeParams divides the URL's parameters into those of the startup message and those to set in each
// transaction. A pooler refuses or drops most startup parameters.
func splitRuntimeParams(params map[string]string) (startup map[string]string, settings []postgresSetting) {
	startup = map[string]string{"client_encoding": "UTF8"}
	settings, onlySettings := parseStartupOptions(params["options"])
	if !onlySettings {
		// Hosting services route by text such as "endpoint=name".
		startup["options"] = params["options"]
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		value := params[name]
		if name == "application_name" {
			startup[name] = value
		} else if name != "options" && !isIgnoredLibpqOption(name, value) {
			settings = append(settings, postgresSetting{name, value})
		}
	}
	return startup, settings
}

var (
	// startupOptionPattern matches "-c name=value" or "--name=value", where a backslash escapes the next character.
	startupOptionPattern   = regexp.MustCompile(`(?s)^\s*(?:-c\s*|--)([\w.-]+)=((?:[^\s\\]|\\.)*)`)
	backslashEscapePattern = regexp.MustCompile(`(?s)\\(.)`)
)

// parseStartupOptions parses the "options" parameter. It returns nil and false if that holds anything but settings.
func parseStartupOptions(options string) (settings []postgresSetting, ok bool) {
	for strings.TrimSpace(options) != "" {
		match := startupOptionPattern.FindStringSubmatch(options)
		if match == nil {
			return nil, false
		}
		name, value := strings.ReplaceAll(match[1], "-", "_"), backslashEscapePattern.ReplaceAllString(match[2], "$1")
		settings, options = append(settings, postgresSetting{name, value}), options[len(match[0]):]
	}
	return settings, true
}
