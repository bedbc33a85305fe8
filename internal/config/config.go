// Package config reads and validates a config file. Values that only a source or target can validate,
// such as column names, keep their position in the file for later error messages.
package config

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"
)

// A Config is a validated config file, with defaults applied and paths made absolute.
type Config struct {
	Path string
	// ModTime is the file's modification time, or zero if it was not read from disk.
	ModTime time.Time
	// State is a directory or a postgres:// URL.
	State       Secret
	History     time.Duration
	HTTP        *HTTP
	Connections map[string]*Connection
	// Jobs are in file order, except that each follows the jobs in its After.
	Jobs []*Job
}

// HTTP configures the console and API.
type HTTP struct {
	Listen string
	// Token permits every request, and ReadToken only GET and HEAD.
	Token, ReadToken Secret
}

// A ConnectionType identifies a kind of source or target.
type ConnectionType string

// The connection types. A database's type is derived from its URL scheme.
const (
	MySQL      ConnectionType = "mysql"
	Postgres   ConnectionType = "postgres"
	SQLite     ConnectionType = "sqlite"
	Salesforce ConnectionType = "salesforce"
	HubSpot    ConnectionType = "hubspot"
	File       ConnectionType = "file"
)

// A Connection configures access to one system. Only the fields that apply to its Type are set.
type Connection struct {
	Name string
	Pos  Pos
	Type ConnectionType
	// URL has no password: the loader moves it to Password. For SQLite it
	// is sqlite: followed by an absolute path and any options. For a database server,
	// its options have their canonical names and include the TLS files.
	URL string

	Password Secret
	// Timezone is nil unless set.
	Timezone *time.Location
	// MaxConnections limits a database's open connections. Zero means DefaultMaxConnections.
	MaxConnections int
	// LockTimeout limits a wait for a lock in a database. Zero means DefaultLockTimeout.
	LockTimeout time.Duration

	ClientID     string
	ClientSecret Secret
	Username     string
	// PrivateKey is PEM text.
	PrivateKey   Secret
	RefreshToken Secret
	Token        Secret
	// APIVersion is empty unless set. For Salesforce it is normalized to the form "62.0".
	APIVersion  string
	Reserve     Share
	CallTimeout time.Duration
	// Concurrency is the highest max_concurrency of the jobs that use the connection.
	Concurrency int

	Path      string
	Format    string
	Delimiter rune
	Encoding  string
	// Decimal is the decimal separator, '.' or ',', or zero if the key is not set.
	Decimal byte
	// DateFormat is a strftime layout, or empty.
	DateFormat string
	// KeepFormulas is true for escape_formulas: false.
	KeepFormulas bool
}

// A Share is a percentage of a total or, if Percent is zero, an absolute count.
type Share struct {
	Percent float64
	Count   int
}

// Resolve returns the share of total.
func (s Share) Resolve(total int) int { return s.Count + int(s.Percent*float64(total)/100) }

// A Job moves records from one source through its steps.
type Job struct {
	Name string
	Pos  Pos
	// Schedule is nil for an unscheduled job. Spec is its source text.
	Schedule cron.Schedule
	Spec     string
	// After names the jobs whose completion triggers this one.
	After []string
	// FormerName is the former name of the job, whose state it takes over.
	FormerName string
	// Exactly one of Poll and Push is set.
	Poll  *Poll
	Push  *Push
	Steps []*Step
	// MaxFailedRecords is a count, -1 for no limit, or MaxFailedAuto.
	MaxFailedRecords int
	// MaxCleared and MaxUpdated are nil for off.
	MaxCleared, MaxUpdated *Share
	BlockSize              int
	MaxConcurrency         int
	OnComplete             *OnComplete
	OnDelete               *OnDelete
}

// AllSteps returns a new slice of j.Steps followed by the steps of on_delete.
func (j *Job) AllSteps() []*Step {
	if j.OnDelete == nil {
		return slices.Clone(j.Steps)
	}
	return slices.Concat(j.Steps, j.OnDelete.Steps)
}

// Poll selects the rows that a job reads. Exactly one of Table, Query and Files is set.
type Poll struct {
	Pos       Pos
	From      *Connection
	Table     Text
	Where     Text
	Query     Text
	Files     Text
	MoveTo    string
	Key       []Text
	Watermark []Text
	// Start is empty, "now" or a watermark value.
	Start   Text
	Overlap time.Duration
	// Sweep is the longest interval between full scans, or zero for sweep: off.
	Sweep time.Duration
	// IsSweepAuto is true for sweep: auto, which shortens the interval for a source that is quick to read.
	IsSweepAuto bool
}

// Push configures a job that receives records over HTTP.
type Push struct {
	Key []Text
}

// OnComplete configures the webhook that receives the report of a run.
type OnComplete struct {
	Webhook Secret
	// Always is false if only transitions between success and failure are posted.
	Always bool
}

// OnDelete configures the steps for keys that were deleted from the source.
type OnDelete struct {
	Steps []*Step
	// Max limits the keys that are acted on within 24 hours.
	Max Share
	// Delay is how long a key must stay missing.
	Delay time.Duration
	// Excluded is true if a row that Poll.Where excludes counts as deleted.
	Excluded bool
}
