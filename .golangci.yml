version: "2"

run:
  build-tags: [reference]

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
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      # Each layer imports only those below it, as docs/architecture.md shows them. Tests may reach further.
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below base}]
          allow:
            - github.com/berth/berth/internal/base
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below engine}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below cluster}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
        simulation:
          list-mode: lax
          files: ["**/internal/simulation/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below simulation}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
            - github.com/berth/berth/internal/simulation
        advice:
          list-mode: lax
          files: ["**/internal/advice/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below advice}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
            - github.com/berth/berth/internal/simulation
            - github.com/berth/berth/internal/advice
        question:
          list-mode: lax
          files: ["**/internal/question/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below question}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
            - github.com/berth/berth/internal/simulation
            - github.com/berth/berth/internal/advice
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below report}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
            - github.com/berth/berth/internal/simulation
            - github.com/berth/berth/internal/advice
            - github.com/berth/berth/internal/question
            - github.com/berth/berth/internal/report
        entry:
          list-mode: lax
          files: ["**/internal/entry/**", "!$test"]
          deny: [{pkg: github.com/berth/berth/internal, desc: it is not in a layer below entry}]
          allow:
            - github.com/berth/berth/internal/base
            - github.com/berth/berth/internal/engine
            - github.com/berth/berth/internal/cluster
            - github.com/berth/berth/internal/simulation
            - github.com/berth/berth/internal/advice
            - github.com/berth/berth/internal/question
            - github.com/berth/berth/internal/report
            - github.com/berth/berth/internal/entry
        below-fix:
          list-mode: lax
          files: ["**/internal/advice/harm/**", "!$test"]
          deny:
            - {pkg: github.com/berth/berth/internal/advice/fix, desc: the search for fixes calls the judge of harm}
        below-harm:
          list-mode: lax
          files: ["**/internal/advice/diagnose/**", "!$test"]
          deny:
            - {pkg: github.com/berth/berth/internal/advice, desc: harm and fix build on diagnose}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth/berth]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
