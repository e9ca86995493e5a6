version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/internal/lint/rules.go
          failOn: all
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    depguard:
      rules:
        schemas:
          files: ["**/schemas/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
        client:
          files: ["**/client/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
        collector:
          files: ["**/collector/**", "!**/collector/gocu/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/client
            - github.com/gpudyno/gpudyno/collector
            - github.com/gpudyno/gpudyno/internal/spec
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
        gocu:
          files: ["**/collector/gocu/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/collector
            - github.com/gpudyno/gpudyno/tuner
            - github.com/gpudyno/gpudyno/internal/tuning
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
        tuning:
          files: ["**/internal/tuning/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/client
            - github.com/gpudyno/gpudyno/collector
            - github.com/gpudyno/gpudyno/tuner
            - github.com/gpudyno/gpudyno/internal/spec
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: programs that use gocu link this package, and must link no DuckDB
            - pkg: github.com/spf13
              desc: only cmd reads flags
        tuner:
          files: ["**/tuner/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/tuner
            - github.com/gpudyno/gpudyno/internal/spec
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
            - pkg: github.com/nats-io
              desc: the tuner is handed its history
        spec:
          files: ["**/internal/spec/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/internal/spec
            - github.com/gpudyno/gpudyno/internal/yamltree
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/duckdb
              desc: this package must link no DuckDB
        hub-parts:
          files: ["**/internal/hub/*/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/internal/hub/auth
            - github.com/gpudyno/gpudyno/internal/hub/httpserver
          deny:
            - pkg: github.com/gpudyno/gpudyno/internal/hub
              desc: the hub imports its parts, and they share only auth and httpserver
        hub-auth:
          files: ["**/internal/hub/auth/*.go", "**/internal/hub/httpserver/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/internal/hub/httpserver
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
        yamltree:
          files: ["**/internal/yamltree/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
        render:
          files: ["**/internal/render/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/spf13
              desc: only cmd reads flags
            - pkg: github.com/gpudyno/gpudyno/client
              desc: render is handed its results, and asks no hub
            - pkg: github.com/gpudyno/gpudyno/internal/hub
              desc: render is handed its results, and asks no hub
            - pkg: github.com/gpudyno/gpudyno/internal/terminal
              desc: against the import arrows in docs/design.md
        commands:
          files: ["**/internal/gate/**", "**/internal/inputs/**", "**/internal/outputs/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/spf13
              desc: only cmd reads flags
            - pkg: github.com/gpudyno/gpudyno/internal/hub
              desc: these packages reach a hub only through client
            - pkg: github.com/gpudyno/gpudyno/ingest
              desc: these packages reach a hub only through client
        terminal:
          files: ["**/internal/terminal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/client
            - github.com/gpudyno/gpudyno/internal/render
            - github.com/gpudyno/gpudyno/internal/units
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
            - pkg: github.com/spf13
              desc: only cmd reads flags
        ingest:
          files: ["**/ingest/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/internal/direct
            - github.com/gpudyno/gpudyno/ingest
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
        analytics:
          files: ["**/analytics/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpudyno/gpudyno/schemas
            - github.com/gpudyno/gpudyno/internal/direct
            - github.com/gpudyno/gpudyno/internal/sharedheap
            - github.com/gpudyno/gpudyno/analytics
            - github.com/gpudyno/gpudyno/internal/units
            - github.com/gpudyno/gpudyno/internal/yamltree
          deny:
            - pkg: github.com/gpudyno/gpudyno
              desc: against the import arrows in docs/design.md
  exclusions:
    # Closing what was only read, and printing.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
