package config

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// DefaultMaxConnections is the default of max_connections.
const DefaultMaxConnections = 8

// DefaultLockTimeout is the default of lock_timeout.
const DefaultLockTimeout = time.Minute

// schemes lists the supported database engines, by URL scheme.
var schemes = map[string]ConnectionType{
	"mysql": MySQL, "mariadb": MySQL, "postgres": Postgres, "postgresql": Postgres, "sqlite": SQLite,
}

// schemeSummary describes schemes in messages and in the JSON Schema.
const schemeSummary = "mysql://, mariadb://, postgres:// or sqlite:"

// ListDatabaseTypes returns the types of the supported SQL databases, sorted.
func ListDatabaseTypes() []ConnectionType { return slices.Compact(slices.Sorted(maps.Values(schemes))) }

// IsDatabase reports whether t is an SQL database.
func (t ConnectionType) IsDatabase() bool { return slices.Contains(ListDatabaseTypes(), t) }

// schemeAliases are other tools' names for the schemes.
var schemeAliases = map[string]string{
	"mysql2": "mysql", "mysqli": "mysql", "pgsql": "postgres", "postgis": "postgres", "sqlite3": "sqlite",
}

// unsupportedEngines maps a URL scheme to the name of its engine.
var unsupportedEngines = map[string]string{
	"sqlserver": "SQL Server", "mssql": "SQL Server", "jtds": "SQL Server", "oracle": "Oracle", "db2": "Db2",
	"ibm_db_sa": "Db2", "as400": "Db2", "firebird": "Firebird", "firebirdsql": "Firebird", "informix": "Informix",
	"informix-sqli": "Informix", "sybase": "Sybase", "ucanaccess": "Access", "access": "Access", "odbc": "ODBC",
	"mongodb": "MongoDB", "redshift": "Redshift", "snowflake": "Snowflake",
}

var (
	// schemePrefix matches a URL's scheme, with any "jdbc:" before it and any "+driver" after it.
	schemePrefix = regexp.MustCompile(`^(?i:jdbc:)?([\w-]+)(?:\+[\w-]+)?:`)
	// passwordReference matches a URL whose password is one ${...}. That is kept out
	// of the URL, so that it may hold any character.
	passwordReference = regexp.MustCompile(`^([\w:+]+://[^/@]*):(\$\{[^}]*\})(@.*)$`)
	// socketHost matches a URL whose host is a percent-encoded path, which package url refuses.
	socketHost = regexp.MustCompile(`^(\w+://(?:[^/?]*@)?)(%2[Ff][^/?:@]*)([:/?][^@]*)?$`)
)

func readDatabaseConnection(s *section, c *Connection) {
	c.Password = s.getSecret("password")
	c.MaxConnections = s.getInt("max_connections", 1, 1000)
	c.LockTimeout = s.getDuration("lock_timeout", time.Second)
	if s.getString("timezone") != "" {
		var err error
		if c.Timezone, err = time.LoadLocation(s.getString("timezone")); err != nil {
			s.reportInvalid("timezone", "a zone's name, such as Europe/Paris or UTC")
		}
	}
	text := s.getString("url")
	if text == "" {
		return
	}
	scheme, rest := cutScheme(text)
	c.Type = schemes[scheme]
	switch c.Type {
	case "":
		reportUnknownScheme(s, scheme)
	case SQLite:
		readSQLiteURL(s, c, rest)
	case MySQL:
		s.forbidKeys("is only for PostgreSQL; MySQL converts text from each column's character set", "encoding")
		readServerURL(s, c, text)
	case Postgres:
		c.Encoding = s.getString("encoding")
		if _, err := FindDatabaseCharmap(c.Encoding); err != nil {
			s.reportInvalid("encoding", "utf-8, or a single-byte encoding such as windows-1252 or iso-8859-2")
		}
		readServerURL(s, c, text)
	default:
		panic(fmt.Sprintf("readDatabaseConnection has no case for the type %q in schemes", c.Type))
	}
}

// maxAutoSweepInterval is Poll.Sweep for sweep: auto.
const maxAutoSweepInterval = 24 * time.Hour

func readSweep(s *section, p *Poll) {
	text := strings.ToLower(s.getString("sweep"))
	interval, ok := ParseDuration(s.getString("sweep"))
	switch {
	case text == "auto":
		p.Sweep, p.IsSweepAuto = maxAutoSweepInterval, true
	case ok && interval >= time.Second:
		p.Sweep = interval
	case text != "off" && text != "false":
		s.reportInvalid("sweep", "auto, off, or a duration of at least 1s, with its unit, such as 5m, 12h or 7d")
	}
}

// FindDatabaseCharmap returns the single-byte encoding that label names, or nil for UTF-8 and for no label.
// Multibyte encodings are an error: a SQL_ASCII server could take a character's last byte for a backslash.
func FindDatabaseCharmap(label string) (*charmap.Charmap, error) {
	encoding, _ := htmlindex.Get(label) // It is nil for an unknown label.
	table, ok := encoding.(*charmap.Charmap)
	if !ok && label != "" && encoding != unicode.UTF8 {
		return nil, fmt.Errorf("encoding %q is neither UTF-8 nor a single-byte encoding", label)
	}
	return table, nil
}

// cutScheme returns a URL's scheme, in lower case and with aliases resolved, and the text after its colon.
func cutScheme(text string) (scheme, rest string) {
	match := schemePrefix.FindStringSubmatch(text)
	if match == nil {
		return "", text
	}
	scheme = strings.ToLower(match[1])
	if canonical, ok := schemeAliases[scheme]; ok {
		scheme = canonical
	}
	return scheme, text[len(match[0]):]
}

func reportUnknownScheme(s *section, scheme string) {
	remedy := "any other connection needs a type"
	if engine, ok := unsupportedEngines[scheme]; ok {
		remedy = engine + " is not supported, so export its tables to files and use type: file"
	}
	s.Addf(s.getPos("url"), "url must start with %s; %s", schemeSummary, remedy)
}

func readSQLiteURL(s *section, c *Connection, rest string) {
	s.forbidKeys("is not for SQLite, which has no users", "password")
	s.forbidKeys("is not for SQLite, which has no server", "tls_ca", "tls_cert", "tls_key", "encoding")
	path, options, hasOptions := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
	if path == "" || path == ":memory:" {
		s.Addf(s.getPos("url"), "url must name a file, as in sqlite:legacy.db")
	}
	c.URL = "sqlite:" + resolvePath(s.dir, path)
	if hasOptions {
		c.URL += "?" + options
	}
}

// readServerURL sets the URL of a database server, moving any password out of it.
func readServerURL(s *section, c *Connection, text string) {
	parts := passwordReference.FindStringSubmatch(s.getNode("url").text)
	if parts != nil {
		withoutPassword := &node{kind: s.getNode("url").kind, pos: s.getPos("url"), text: parts[1] + parts[3]}
		text, _ = s.readScalar("url", withoutPassword)
		setURLPassword(s, c, newLazySecret(parts[2], s.dir))
	}
	scheme, rest := cutScheme(text)
	u := parseDatabaseURL(s, "url", moveSocketHost(scheme+":"+rest, c.Type))
	if u == nil {
		return
	}
	if password, ok := u.User.Password(); ok {
		u.User = url.User(u.User.Username())
		if password != "" {
			setURLPassword(s, c, NewSecret(password))
		}
	}
	options := u.Query()
	original := options.Encode()
	if options.Has("sslpassword") {
		s.Addf(s.getPos("url"), "keep sslpassword out of the url; set PGSSLPASSWORD instead")
	}
	if password, ok := takeOption(options, "password"); ok {
		setURLPassword(s, c, NewSecret(password))
	}
	if c.Type == MySQL {
		normalizeMySQLOptions(s, c, u, options)
	} else {
		normalizePostgresOptions(s, options)
	}
	if options.Encode() != original {
		u.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	}
	c.URL = u.String()
}

func setURLPassword(s *section, c *Connection, password Secret) {
	if c.Password.IsSet() {
		s.Addf(s.getPos("url"), "the password is given twice; keep it out of the url")
	}
	c.Password = password
}

// moveSocketHost rewrites a URL whose host is a socket's path so that an option holds the path.
func moveSocketHost(text string, engine ConnectionType) string {
	parts := socketHost.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	option, separator := "host=", "?"
	if engine == MySQL {
		option = "socket="
	}
	if strings.Contains(parts[3], "?") {
		separator = "&"
	}
	return parts[1] + "localhost" + parts[3] + separator + option + parts[2]
}
