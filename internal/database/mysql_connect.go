package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"syncd/internal/config"
)

var utf8CollationPattern = regexp.MustCompile(`^utf8mb4_\w+$`)

// A mysqlConnector opens mysqlConns.
type mysqlConnector struct {
	conn       *config.Connection
	config     *mysql.Config
	supervisor *supervisor
	// collation is the connection's, and variables are the system variables that the URL sets.
	collation string
	variables map[string]string
	// tlsFallback is true if TLS 1.0 and 1.1 may be tried after a failed handshake.
	tlsFallback bool
}

func (mysqlDialect) newConnector(conn *config.Connection, connect connectOptions) (driver.Connector, error) {
	u, err := parseURL(conn)
	if err != nil {
		return nil, err
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	c := &mysqlConnector{conn: conn, supervisor: connect.supervisor, collation: "utf8mb4_general_ci"}
	if utf8CollationPattern.MatchString(options.Get("collation")) {
		c.collation = options.Get("collation")
	}
	network, addr, defaultMode := "tcp", u.Host, config.TLSPreferred
	if options.Has("socket") {
		network, addr, defaultMode = "unix", options.Get("socket"), config.TLSDisabled
	}
	mode := cmp.Or(config.TLSMode(options.Get("tls")), defaultMode)
	tlsConfig, err := newMySQLTLSConfig(mode, cmp.Or(u.Hostname(), "localhost"), options)
	if err != nil {
		return nil, err
	}
	c.tlsFallback = mode == config.TLSPreferred && !options.Has("tls-version")

	for _, name := range []string{
		"socket", "tls", "tls-version", "ssl-ca", "ssl-cert", "ssl-key", "collation", // applied above
		"charset", "parseTime", "columnsWithAlias", "multiStatements", // would change the values that are read
		"strict", // makes ParseDSN panic
	} {
		options.Del(name)
	}
	options.Set("tinyInt1IsBool", "false")
	cfg, err := mysql.ParseDSN(network + "(" + addr + ")/?" + options.Encode())
	if err != nil {
		return nil, err
	}
	cfg.User, cfg.Passwd, cfg.DBName = u.User.Username(), connect.password, strings.TrimPrefix(u.Path, "/")
	cfg.TLS, cfg.Logger = tlsConfig, &mysql.NopLogger{}
	cfg.DialFunc = connect.supervisor.WrapDialer(new(net.Dialer).DialContext)
	cfg.AllowFallbackToPlaintext = cfg.AllowFallbackToPlaintext || mode == config.TLSPreferred
	c.config, c.variables, cfg.Params = cfg, cfg.Params, nil
	return c, nil
}

// Driver implements driver.Connector.
func (*mysqlConnector) Driver() driver.Driver { return mysql.MySQLDriver{} }

// Connect implements driver.Connector.
func (c *mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.config.Timeout, connectTimeout))
	defer cancel()
	conn, err := dialMySQL(ctx, c.config)
	if err != nil && c.tlsFallback && isHandshakeFailure(err) {
		legacy := c.config.Clone()
		restrictToLegacyTLS(legacy.TLS)
		legacyConn, legacyErr := dialMySQL(ctx, legacy)
		if legacyErr == nil || !isHandshakeFailure(legacyErr) {
			conn, err = legacyConn, legacyErr
		}
	}
	if err != nil {
		return nil, err
	}
	if err := c.setVariables(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &mysqlConn{
		mysqlDriverConn: conn, supervisor: c.supervisor, collation: c.collation, variables: c.variables,
	}, nil
}

func dialMySQL(ctx context.Context, cfg *mysql.Config) (mysqlDriverConn, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	driverConn, ok := conn.(mysqlDriverConn)
	if !ok {
		_ = conn.Close()
		return nil, newConnTypeError(conn)
	}
	return driverConn, nil
}

// setVariables sets c.variables one at a time, so that an error names its option. The server's message is left out,
// as it may quote a value that is secret.
func (c *mysqlConnector) setVariables(ctx context.Context, conn mysqlDriverConn) error {
	for _, name := range slices.Sorted(maps.Keys(c.variables)) {
		_, err := conn.ExecContext(ctx, "SET "+name+" = "+c.variables[name], nil)
		number := getMySQLErrorNumber(err)
		if number != 0 && !(mysqlDialect{}).classifyError(err).isTransient() {
			return newConfigError(c.conn, "has the url option %q, which is not a driver option, and which the server "+
				"refuses as a system variable (error %d); remove it, or correct its name or value", name, number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func getMySQLErrorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

func (mysqlDialect) classifyError(err error) errorKind {
	switch getMySQLErrorNumber(err) {
	case 1044, 1045, 1049, 1130, 1251, 1698, // access, database, host, authentication protocol
		1820, 1862, 3118, 3159, 4151: // expired password, locked account, TLS required
		return kindAccessDenied
	case 1040, 1203, 1226: // the server's limit, the limit for each user, one account's limit
		return kindConnectionLimit
	case 1205:
		return kindLockTimeout
	case 1053, 1213, 1317, 1412, 1461, 1615, 1969, 3024: // shutdown, locks, limits, a table being altered
		return kindTransient
	}
	mismatches := []error{mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin}
	if slices.ContainsFunc(mismatches, func(mismatch error) bool { return errors.Is(err, mismatch) }) {
		return kindAccessDenied
	}
	return kindUnclassified
}

// formatExecutingQuery has a LIMIT to override sql_select_limit.
func (mysqlDialect) formatExecutingQuery() string {
	return `SELECT CAST(` + mysqlServerID + ` AS BINARY) AS server_id, CAST(LEFT(info, 64) AS BINARY) AS prefix
		FROM information_schema.processlist WHERE info LIKE '/* syncd %'
			AND (state IS NULL OR state NOT IN ('Writing to net', 'Sending to client')) LIMIT 1000000`
}

func (mysqlDialect) queryCurrentUser(ctx context.Context, s *Session) (string, error) {
	var account string
	if err := s.queryRow(ctx, "SELECT CURRENT_USER()", &account); err != nil {
		return "", err
	}
	if user, host, ok := strings.CutLast(account, "@"); ok {
		return s.db.Quote(user) + "@" + s.db.Quote(host), nil
	}
	return s.db.Quote(account), nil
}
