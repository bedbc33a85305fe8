package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Options configures Load and Parse.
type Options struct {
	// NoSecrets is for commands that read only state. It ignores unset variables and unreadable files,
	// except in the key state. The affected key keeps its default or stays empty, and a Secret returns
	// the error from Reveal.
	NoSecrets bool
}

// FindPath returns the path of the config file: flag, $SYNCD_CONFIG, or the first default path that
// exists.
func FindPath(flag string) (string, error) {
	path := cmp.Or(flag, os.Getenv("SYNCD_CONFIG"))
	if path != "" {
		return path, nil
	}
	defaultPaths := []string{"syncd.yaml", "/etc/syncd/syncd.yaml"}
	for _, path := range defaultPaths {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, nil
		}
	}
	return "", fmt.Errorf("no config file at ./%s; name one with --config or SYNCD_CONFIG, "+
		"or draft one with syncd init", strings.Join(defaultPaths, " or "))
}

// Load reads and validates a config file. If the file is readable, an error has type Problems.
// Expressions are not parsed.
func Load(path string, options Options) (*Config, error) {
	source, err := readTextFile(path)
	if err != nil {
		return nil, fmt.Errorf("read config %s: %w", path, err)
	}
	config, err := Parse(path, source, options)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil {
		config.ModTime = info.ModTime()
	}
	return config, nil
}

// Parse is Load for source text. path need not exist; it is used for positions and relative paths.
func Parse(path, source string, options Options) (*Config, error) {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("read config %s: %w", path, err)
	}
	l := newLoader(absolutePath, options)
	document := parseDocument(path, source, &l.Problems)
	if document == nil {
		return nil, l.Err()
	}
	builder := treeBuilder{file: path, problems: &l.Problems, meter: l.meter}
	root := builder.build(document, 0)
	if !l.meter.isExceeded {
		readRoot(l, root)
	}
	if err := l.Err(); err != nil {
		return nil, err
	}
	return l.config, nil
}

func readRoot(l *loader, root *node) {
	root.entries = slices.DeleteFunc(root.entries, func(e entry) bool {
		isExtension := strings.HasPrefix(e.key.text, "x-") || e.key.text == "$schema"
		isDisabledHTTP := e.key.text == "http" && (e.value.text == "off" || e.value.text == "false")
		return isExtension || isDisabledHTTP
	})
	s := newSection(l, "the file", entry{root, root}, rootKeys)
	if s == nil {
		return
	}
	l.config.State = readState(s)
	l.config.History = s.getDuration("history", time.Second)
	if http, ok := s.getChild("http"); ok {
		l.config.HTTP = readHTTP(http)
	}
	connections := s.getEntries("connections", "name: {url: …}")
	jobs := s.getEntries("jobs", "name: {poll: …, steps: …}")
	if len(jobs) > maxJobs || len(connections) > maxConnections {
		s.Addf(s.getPos("jobs"), "a file holds at most %d jobs and %d connections; split it", maxJobs, maxConnections)
		return
	}
	for _, e := range connections {
		l.config.Connections[e.key.text] = readConnection(l, e)
	}
	l.config.Jobs = readJobs(s, jobs)
}

func readState(s *section) Secret {
	text := s.getString("state")
	scheme, _, isURL := strings.Cut(text, "://")
	switch {
	case !isURL && !strings.Contains(text, "password="):
		return NewSecret(s.getPath("state"))
	case schemes[scheme] != Postgres:
		s.Addf(s.getPos("state"), "state must be a directory or a postgres:// URL")
	default:
		parseDatabaseURL(s, "state", text)
	}
	return s.getSecret("state")
}

func readHTTP(s *section) *HTTP {
	h := &HTTP{Listen: s.getString("listen"), Token: s.getSecret("token"), ReadToken: s.getSecret("read_token")}
	if s.has("read_token") && !s.has("token") {
		s.Addf(s.getPos("read_token"), "read_token needs token, without which every request is permitted; add one")
	}
	if h.Listen == "" {
		return h
	}
	host, port, err := net.SplitHostPort(h.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		s.Addf(s.getPos("listen"), "listen must be a host and a port, such as 127.0.0.1:8080")
	} else if !IsLoopback(host) && !s.has("token") {
		s.Addf(s.getPos("listen"), "other hosts can reach this address, so http needs a token; "+
			"add one, or listen on 127.0.0.1")
	}
	return h
}
