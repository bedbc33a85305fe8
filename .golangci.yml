version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        json:
          # The output of expression/json.go is hashed into row digests, so it keeps the v1 encoder.
          files: [$all, "!**/internal/expression/json.go"]
          deny: [{pkg: encoding/json$, desc: use encoding/json/v2}]
        unsafe:
          files: [$all]
          deny: [{pkg: unsafe$, desc: package unsafe must not be used}]
        # The remaining rules enforce the direction of imports in the package table of docs/architecture.md.
        core:
          files: ["**/internal/batch/*.go", "**/internal/ledger/*.go", "**/internal/codec/*.go", "**/internal/watermark/*.go", "**/internal/record/*.go", "**/internal/fault/*.go"]
          list-mode: lax
          allow: [syncd/internal/codec, syncd/internal/fault, syncd/internal/ledger, syncd/internal/record, syncd/internal/redact, syncd/internal/shutdown, syncd/internal/watermark]
          deny:
            - {pkg: database/sql, desc: core packages must not use SQL; package state does the storage}
            - {pkg: net/http, desc: core packages must not use HTTP; the targets send the requests}
            - {pkg: syncd/, desc: core packages must not import higher layers; declare an interface instead}
        leaves:
          files: ["**/internal/{atomicfile,fence,liveness,redact,shutdown,suggest}/**", "!$test"]
          deny: [{pkg: syncd/, desc: leaf packages must not import other syncd packages}]
        libraries:
          files: ["**/internal/{config,expression,database,format,notation}/**", "!$test"]
          list-mode: lax
          allow: [syncd/internal/config, syncd/internal/fault, syncd/internal/fence, syncd/internal/liveness, syncd/internal/notation, syncd/internal/record, syncd/internal/redact, syncd/internal/shutdown, syncd/internal/suggest]
          deny: [{pkg: syncd/, desc: these libraries must not import a source or target or step}]
        state:
          files: ["**/internal/state/**", "!$test"]
          list-mode: lax
          allow: [syncd/internal/codec, syncd/internal/fault, syncd/internal/fence, syncd/internal/ledger, syncd/internal/liveness, syncd/internal/record, syncd/internal/shutdown]
          deny: [{pkg: syncd/, desc: package state must not import a source or target}]
        sources-and-targets:
          files: ["**/internal/{poll,targets}/**", "!**/internal/poll/inbox/**", "!$test"]
          list-mode: lax
          allow: [syncd/internal/config, syncd/internal/database, syncd/internal/fault, syncd/internal/fence, syncd/internal/format, syncd/internal/atomicfile, syncd/internal/notation, syncd/internal/poll, syncd/internal/record, syncd/internal/shutdown, syncd/internal/suggest, syncd/internal/targets, syncd/internal/watermark]
          deny: [{pkg: syncd/, desc: sources and targets must not import the scheduler or the state}]
        steps:
          files: ["**/internal/{enrich,commit,compile,fingerprint}/**", "!$test"]
          list-mode: lax
          allow: [syncd/internal/batch, syncd/internal/compile, syncd/internal/config, syncd/internal/expression, syncd/internal/fault, syncd/internal/fingerprint, syncd/internal/ledger, syncd/internal/notation, syncd/internal/record, syncd/internal/targets]
          deny: [{pkg: syncd/, desc: steps must not import a source or the state}]
        job:
          files: ["**/internal/{job,plan}/**", "!$test"]
          list-mode: lax
          allow: [syncd/internal/batch, syncd/internal/commit, syncd/internal/compile, syncd/internal/config, syncd/internal/enrich, syncd/internal/expression, syncd/internal/fault, syncd/internal/fingerprint, syncd/internal/ledger, syncd/internal/plan, syncd/internal/poll, syncd/internal/record, syncd/internal/redact, syncd/internal/render, syncd/internal/shutdown, syncd/internal/state, syncd/internal/targets]
          deny: [{pkg: syncd/, desc: packages job and plan must not import a command's package or connector}]
        target-implementations:
          files: ["**/internal/**", "!**/internal/targets/**", "!**/internal/connector/**", "!**/internal/demo/**", "!$test"]
          deny:
            - {pkg: syncd/internal/targets/, desc: use the interfaces of package targets; only connector imports an implementation}
        daemon-and-web:
          files: ["**/internal/**", "!**/internal/daemon/**", "!**/internal/web/**"]
          deny:
            - {pkg: syncd/internal/daemon, desc: only cmd/syncd may import package daemon}
            - {pkg: syncd/internal/web, desc: only package daemon may import package web}
        mocks:
          files: ["**/mock/**", "!$test"]
          deny:
            - {pkg: syncd/, desc: a mock must not share code with its client}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
