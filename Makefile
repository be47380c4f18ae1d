.PHONY: test lint compile tidy generate demo demo-webhooks demo-cluster demo-workflow dashboard test-browser soak fuzz bench test-servers

MODULES = . tests docs/recipes/outbox tests/bench tests/browser

# Built from source unless LINT names an installed one. Make has a default for LINT, so ?= would not do.
ifeq ($(origin LINT),default)
LINT = go tool -modfile=$(CURDIR)/tools/go.mod golangci-lint
endif

# The recipe for an SQL outbox builds faster with the system's SQLite.
SQLITE = $(shell [ -f /usr/include/sqlite3.h ] && echo -tags=libsqlite3)

# Without inlining, the large packages compile in half the time. Tests need no debug information either.
# example.com is the code that tests generate.
LARGE = github.com/redis github.com/chromedp github.com/jackc github.com/rgen/rgen example.com
RACE = -race -gcflags=all=-dwarf=false $(LARGE:%='-gcflags=%/...=-l -dwarf=false')

# In the environment, the flags also reach the go commands that the linter and the tests run, so all
# share one build of each package.
test test-browser lint compile: export GOFLAGS := $(shell go env GOFLAGS) $(RACE) $(SQLITE)

# By default, every process with the race detector sleeps for a second before it exits.
test test-browser: export GORACE := atexit_sleep_ms=0 $(GORACE)

# Every test but the browser's, with the race detector. Tests start their own servers on loopback.
test:
	@scripts/need redis lua
	go test -vet=off -timeout 20m ./...
	go -C tests test -vet=off -timeout 20m ./...
	go -C docs/recipes/outbox test -vet=off .

lint:
	scripts/lint-lua
	for module in $(MODULES); do (cd $$module && $(LINT) run ./...) || exit 1; done

# Builds what test and lint both need first. They can then run side by side without repeating it.
compile:
	for module in . tests; do go -C $$module list -export -test ./... >/dev/null || exit 1; done

tidy:
	for module in $(MODULES) tools; do go -C $$module mod tidy $(TIDYFLAGS) || exit 1; done

# Rewrites all committed generated files.
generate:
	for module in $(MODULES); do go -C $$module generate ./... || exit 1; done

# The flash sale, on the embedded server, or on REDIS_URL if that is set.
demo:
	@echo "A first run compiles for a minute or two."
	go generate ./generated_example/...
	go run ./generated_example

# Webhooks with order, fairness and a rate, then a scheduled billing run. Also follows REDIS_URL.
demo-webhooks:
	@echo "A first run compiles for a minute or two."
	go generate ./generated_example/webhooks/...
	go run ./generated_example/webhooks

# Documents that are charged for, read, approved and indexed, while a worker is killed. Also follows REDIS_URL.
demo-workflow:
	@echo "A first run compiles for a minute or two."
	go generate ./generated_example/documents/...
	go run ./generated_example/documents

# The same deliveries with partitions, on a Cluster that it starts.
demo-cluster:
	@scripts/need redis
	@echo "A first run compiles for a minute or two."
	@scripts/demo-cluster

# The examples, kept busy on the embedded server, each with its dashboard.
dashboard:
	@echo "A first run compiles for a minute or two."
	go run ./generated_example/dashboards

# The dashboard in Chromium. With RGEN_SCREENSHOTS=DIR it saves a picture of every page.
test-browser:
	@scripts/need redis
	go -C tests/browser test -vet=off -timeout 10m .

# Ten minutes of randomised faults, then long runs of the model and scale tests.
soak:
	@scripts/need redis
	RGEN_SOAK=10m go -C tests test $(RACE) -timeout 30m -run Soak ./faults
	RGEN_SOAK=10m go test -run SchedulingFollowsItsModel ./runtime/queue
	RGEN_SOAK=10m go test -timeout 30m -run Soak ./internal/tool/migrate
	RGEN_SOAK=10m go test -run APageOf ./dashboard
	RGEN_SOAK=10m go test -run AYearOfNights ./runtime/schedule

# Every fuzz target in turn, for FUZZTIME each.
FUZZTIME ?= 90s
fuzz:
	scripts/fuzz $(FUZZTIME)

bench:
	@scripts/need redis
	cd tests/bench && go run .

# The tests on Redis 6.2, Redis 8 and Valkey 9. Needs micromamba.
test-servers:
	scripts/test-servers $(MAKE) test
