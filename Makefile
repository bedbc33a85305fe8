GOLANGCI_LINT := bin/golangci-lint-v2.16.0
# Every build tag that hides tests from "go test ./...".
TEST_TAGS := clients,live,soak
CONCURRENT_PACKAGES := $(addprefix ./internal/,batch daemon push state web webhook \
	targets/httpapi targets/hubspot targets/salesforce)
# With SYNCD_TEST_REQUIRE, a test fails instead of being skipped if a program that it needs is missing.
GO_TEST := SYNCD_TEST_REQUIRE=1 SYNCD_TEST_ENGINE= go test -vet=off
# Instrumenting SQLite, which is translated C, makes it slow to compile and to run. Its driver stays
# instrumented: the linker could keep the driver's instantiation of sync.Map, which would cause false reports.
RACE_FLAGS := -race -gcflags='modernc.org/...=-race=false -dwarf=false' -gcflags=modernc.org/sqlite=
# The compiler and the linters are faster with fewer garbage collections. Tests keep the default, as some measure memory.
GO_TOOL_ENV := GOGC=400
# Compiles packages and their tests without linking. The tests and both linters reuse the result.
GO_COMPILE := $(GO_TOOL_ENV) go list -export -test -f '{{/* no output */}}'

.PHONY: build compile servers test test-concurrent test-race test-compat test-live lint clients soak bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/syncd ./cmd/syncd

compile:
	$(GO_COMPILE) ./...

servers:
	scripts/install-servers.sh

# The test suite, on temporary database servers. Most packages wait for a server or a timer, hence -p 4.
# checks/soak builds syncd, and without compile would compile it at the same time as go test.
test: servers compile
	$(GO_TEST) -p 4 ./...

# The race detector, on the packages that run goroutines or on all of them.
test-concurrent: servers
	$(GO_COMPILE) $(RACE_FLAGS) $(CONCURRENT_PACKAGES)
	$(GO_TEST) $(RACE_FLAGS) $(CONCURRENT_PACKAGES)

test-race: servers
	$(GO_TEST) $(RACE_FLAGS) ./...

# The source and target suites on old and new servers. Needs micromamba. SERVERS='mysql-5.7 pgbouncer' picks some.
test-compat:
	@scripts/test-compat.sh $(SERVERS)

# The target conformance suite against your own sandbox: see docs/salesforce.md
# and docs/hubspot.md. It has no timeout, which would skip the cleaning up.
test-live:
	go test -tags live -v -count=1 -timeout 0 -run '^TestLive$$' ./checks/live

lint: $(GOLANGCI_LINT)
	$(GO_TOOL_ENV) go vet -tags $(TEST_TAGS) ./...
	$(GO_TOOL_ENV) $(GOLANGCI_LINT) run --build-tags $(TEST_TAGS) ./...

# Most of its packages are linters that are not enabled, so optimizing them costs more time than it saves.
$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin $(GO_TOOL_ENV) go install -gcflags='github.com/...=-N -l -dwarf=false' -ldflags='-s -w' \
		github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
	mv bin/golangci-lint $@

# The vendors' own JavaScript clients against the mocks. Needs Node.js 26.
clients:
	go test -tags clients -count=1 ./checks/jsforce ./checks/hubspot

# The tests of the benchmark harnesses, then hundreds of kills against real servers, writers and faults.
# Takes under 10 minutes. Most of the tests wait for timers, hence -parallel 4.
soak: servers
	$(GO_TEST) -tags soak -count=1 ./checks/bench ./checks/breadth ./checks/internal/...
	SYNCD_SOAK=full $(GO_TEST) -v -count=1 -parallel 4 -timeout 40m ./checks/soak

# syncd beside jsforce scripts. Needs Node.js 26. BENCH=peer picks cases.
bench: servers
	go run ./checks/bench -only '$(BENCH)'

NFPM := bin/nfpm-v2.49.1

# Static binaries, .deb and .rpm in dist/. Takes VERSION, ARCHES and MAINTAINER.
.PHONY: package
package: $(NFPM)
	packaging/build.sh $(NFPM)

$(NFPM):
	GOBIN=$(CURDIR)/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1
	mv bin/nfpm $@
