.PHONY: test lint generate demo demo-webhooks dashboard test-browser soak fuzz bench test-servers

# Built from source unless LINT names an installed one.
LINT ?= go tool -modfile=$(CURDIR)/tools/go.mod golangci-lint

# The recipe for an SQL outbox builds faster with the system's SQLite.
SQLITE = $(shell [ -f /usr/include/sqlite3.h ] && echo -tags=libsqlite3)

# Without inlining, the large packages compile in half the time. Tests need no debug information either.
LARGE = github.com/redis github.com/chromedp github.com/jackc github.com/rgen/rgen
RACE = -race -gcflags=all=-dwarf=false $(LARGE:%='-gcflags=%/...=-l -dwarf=false')

# Every test but the browser's, with the race detector. Tests start their own servers on loopback.
test:
	@scripts/need-redis
	go test $(RACE) -vet=off -timeout 20m ./...
	go -C tests test $(RACE) -vet=off -timeout 20m ./...
	go -C docs/recipes/outbox test $(RACE) $(SQLITE) -vet=off .

# With the flags of the tests, each package is compiled once for all of these.
lint: export GOFLAGS := $(shell go env GOFLAGS) $(RACE) $(SQLITE)

lint:
	scripts/lint-lua
	for module in . tests docs/recipes/outbox tests/bench tests/browser; do \
		(cd $$module && go vet ./... && $(LINT) run ./...) || exit 1; \
	done

# Rewrites all committed generated files.
generate:
	go generate ./...
	go -C tests generate ./...
	go -C tests/bench generate ./...
	go -C tests/browser generate ./...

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

# Both examples, kept busy on the embedded server, each with its dashboard.
dashboard:
	@echo "A first run compiles for a minute or two."
	go run ./generated_example/dashboards

# The dashboard in Chromium. With RGEN_SCREENSHOTS=DIR it saves a picture of every page.
test-browser:
	@scripts/need-redis
	go -C tests/browser test $(RACE) -vet=off -timeout 10m .

# Ten minutes of randomised faults, then long runs of the model and scale tests.
soak:
	@scripts/need-redis
	RGEN_SOAK=10m go -C tests test $(RACE) -timeout 30m -run Soak ./faults
	RGEN_SOAK=10m go test -run SchedulingFollowsItsModel ./runtime/queue
	RGEN_SOAK=10m go test -run APageOf ./dashboard
	RGEN_SOAK=10m go test -run AYearOfNights ./runtime/schedule

# Every fuzz target in turn, for FUZZTIME each.
FUZZTIME ?= 90s
fuzz:
	scripts/fuzz $(FUZZTIME)

bench:
	@scripts/need-redis
	cd tests/bench && go run .

# The tests on Redis 6.2, Redis 8 and Valkey 9. Needs micromamba.
test-servers:
	scripts/test-servers $(MAKE) test
