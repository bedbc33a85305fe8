package fingerprint

import (
	"net/url"
	"slices"
	"strings"

	"syncd/internal/config"
)

// connectionRules are in order of precedence. The last rules may pair unrelated connections. That is
// safe, because a job refuses a target whose identity is not the one that is bound to its connection ID.
var connectionRules = []matchRule{
	func(s, c registration) bool { return s.IsWritten == c.IsWritten && s.Name == c.Name },
	func(s, c registration) bool { return s.IsWritten == c.IsWritten && s.Content == c.Content },
	func(s, c registration) bool { return s.IsWritten && c.IsWritten && !s.IsRemoved },
	func(s, c registration) bool { return s.Name == c.Name },
	func(s, c registration) bool { return s.Content == c.Content },
}

// assignConnections sets the ID of each connection that a step of spec uses.
func (ids *IDs) assignConnections(spec *config.Job, stored []registration) {
	m := matcher{stored: stored}
	add := func(conn *config.Connection, isWritten bool) {
		if !slices.Contains(ids.connections, conn) {
			ids.connections = append(ids.connections, conn)
			m.current = append(m.current, registration{
				Kind: string(conn.Type), Name: conn.Name, Content: hashAddress(conn), IsWritten: isWritten,
			})
		}
	}
	// Release 0.1.0 numbered the connections in this order.
	for _, step := range listCommits(spec) {
		add(step.Commit.To, true)
	}
	for _, step := range spec.AllSteps() {
		if step.Enrich != nil {
			add(step.Enrich.From, false)
		}
	}
	for _, rule := range connectionRules {
		m.matchFirst(rule, acceptAnyCounts)
	}
	ids.Registry.Connections = m.complete()
}

// hashAddress omits the user name and options of a URL, which may be secret.
func hashAddress(conn *config.Connection) string {
	address := conn.Path
	if u, err := url.Parse(conn.URL); err == nil {
		address += u.Host + u.Path + u.Opaque
	}
	return hashText(address)
}

// ConnectionID returns the ID of a connection that a step uses: its type and a number, such as "postgres2".
func (ids *IDs) ConnectionID(conn *config.Connection) string {
	return FormatConnectionID(ids.Registry.Connections[slices.Index(ids.connections, conn)])
}

// Connections returns the connections that the steps use.
func (ids *IDs) Connections() []*config.Connection { return ids.connections }

// IsDatabaseConnectionID reports whether id is the ConnectionID of a database.
func IsDatabaseConnectionID(id string) bool {
	return config.ConnectionType(strings.TrimRight(id, "0123456789")).IsDatabase()
}
