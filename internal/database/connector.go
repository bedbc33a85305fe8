package database

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"syncd/internal/config"
	"syncd/internal/liveness"
)

// connectTimeout is the time allowed for connecting to one host, unless the URL sets another.
const connectTimeout = 10 * time.Second

// A connector rereads the password and the TLS files for each connection, and explains a failure to connect.
type connector struct {
	pool     *pool
	writable bool
	// isProbe is true for the connections of liveness probes, which have timeouts in place of supervision.
	isProbe bool
}

// connectOptions are the settings of one attempt to connect.
type connectOptions struct {
	password string
	writable bool
	// supervisor wraps the dialer, and Dialect.initSession passes it to each Session of the connection.
	supervisor *supervisor
}

// Driver implements driver.Connector.
func (c connector) Driver() driver.Driver { return c.pool.driver }

// Connect implements driver.Connector.
func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	p := c.pool
	password, err := p.conn.Password.Reveal()
	if err != nil {
		return nil, newConfigError(p.conn, "has no password: %v", err)
	}
	supervisor := p.newSupervisor()
	inner, err := p.dialect.newConnector(p.conn, connectOptions{password, c.writable, supervisor})
	if err != nil {
		return nil, newURLError(p.conn, err)
	}
	conn, err := inner.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), c.explainError(err))
	}
	if !c.isProbe {
		supervisor.Start(func() liveness.Verdict { return supervisor.evaluateStatus(p.probeServer()) })
	}
	return conn, nil
}

// explainError adds the connection's name and a remedy. The result is a config error if a retry cannot succeed.
func (c connector) explainError(err error) error {
	kind := c.pool.dialect.classifyError(err)
	name, server, cause := c.pool.conn.Name, formatAddress(c.pool.conn), findRootCause(err)
	switch {
	case isConfigError(err):
		return err
	case kind == kindConnectionLimit:
		return fmt.Errorf("connection %q: the database at %s allows no more connections: %w; raise the server's or "+
			"the user's limit", name, server, cause)
	case kind == kindAccessDenied:
		return newConfigError(c.pool.conn, "was refused: %v; %s", cause, c.pool.dialect.traits().accessRemedy)
	case isTLSError(err):
		return fmt.Errorf("connection %q: TLS with %s failed: %w; %s", name, server, cause, c.suggestTLSRemedy(cause))
	case errors.Is(err, context.DeadlineExceeded):
		cause = errors.New("the connection attempt timed out")
	}
	return fmt.Errorf("connection %q: cannot reach the database at %s: %w", name, server, cause)
}

// serverAccessRemedy mentions TLS because MySQL reports a missing client certificate as it does a wrong password.
const serverAccessRemedy = "check its url and password, " +
	"and set tls_cert and tls_key if the user requires a client certificate"

func (c connector) suggestTLSRemedy(cause error) string {
	_, wrongHost := errors.AsType[x509.HostnameError](cause)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](cause)
	switch {
	case wrongHost:
		return "use a host name that the certificate lists, or verify only its issuer with tls_ca and " +
			"sslmode=verify-ca in the url"
	case unknownAuthority:
		return "set tls_ca to the certificate of the authority that signed the server's"
	}
	return c.pool.dialect.traits().tlsRemedy
}

func newURLError(conn *config.Connection, cause error) error {
	return newConfigError(conn, "has a bad url: %v", cause)
}

// isTLSError reports whether err comes from a TLS handshake. Package crypto/tls exports no type for most of those.
func isTLSError(err error) bool {
	text := findRootCause(err).Error()
	return strings.Contains(text, "tls: ") || strings.Contains(text, "x509: ")
}

// A joinedError wraps several errors, as the result of errors.Join does.
type joinedError interface{ Unwrap() []error }

// findRootCause returns the innermost error of err, without the several lines of context that a driver may add.
func findRootCause(err error) error {
	for {
		inner := errors.Unwrap(err)
		if joined, ok := err.(joinedError); ok && len(joined.Unwrap()) > 0 {
			inner = joined.Unwrap()[len(joined.Unwrap())-1]
		}
		if inner == nil {
			return err
		}
		err = inner
	}
}
