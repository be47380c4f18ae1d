version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - wastedassign
  settings:
    depguard:
      # Imports point down: tools, then the runtime, then the engine, then stored bytes.
      rules:
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          allow: [github.com/rgen/rgen/runtime/codec]
          deny:
            - {pkg: github.com/rgen/rgen/internal/engine, desc: stored bytes are below the engine}
            - {pkg: github.com/rgen/rgen/runtime, desc: stored bytes are below the runtime}
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          allow: [github.com/rgen/rgen/runtime/codec]
          deny:
            - {pkg: github.com/rgen/rgen/runtime, desc: the engine is below the runtime}
        below-tools:
          files: ["**/internal/format/**", "**/internal/engine/**", "**/runtime/**", "**/watermillredis/**", "**/rgenotel/**", "!$test"]
          deny:
            - {pkg: github.com/rgen/rgen/internal/tool, desc: programs must not link the tools}
            - {pkg: github.com/rgen/rgen/schema, desc: programs must not link the tools}
            - {pkg: github.com/rgen/rgen/gen, desc: programs must not link the tools}
            - {pkg: github.com/rgen/rgen/dashboard, desc: programs must not link the tools}
    errcheck:
      exclude-functions:
        # A failed write to the terminal has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # govet stands in for go vet, so it reads generated files too.
    generated: disable
    rules:
      - path: \.gen\.go$
        linters: [copyloopvar, durationcheck, errcheck, errorlint, ineffassign, misspell, staticcheck, unconvert, unparam, unused, wastedassign]
      # These are reached only through an interface with an unexported method, which the linter does not follow.
      - path: runtime/(queue|worker|workflow)/
        linters: [unused]
        text: (\.of|planner) is unused

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
