version: "2"

run:
  build-tags: [e2e, bench]
  timeout: 15m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth-project/berth]

linters:
  # errcheck, govet, ineffassign, staticcheck and unused. Linters that are in neither that set nor the
  # list below enforce taste (wsl, varnamelen, mnd, lll), fight Kubernetes types (exhaustruct,
  # ireturn), repeat one that is here, or check libraries that Berth does not use.
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - fatcontext
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gomoddirectives
    - gosec
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors.
        - G115 # It flags every narrowing conversion, and Kubernetes counts in int32.
    modernize:
      disable:
        - omitzero # Changing an API type's JSON tags changes its CRD.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling # Errors from closing a reader or printing to a terminal have no remedy.
    rules:
      # Tests and their harness run the programs, read the files and hold the credentials that they made.
      - path: (_test\.go|^e2e/)
        linters: [gosec]
      # A scenario reads best from top to bottom, and its helpers may take what is constant today.
      - path: _test\.go
        linters: [gocognit, unparam]
      # Exported names are a promise only outside internal/, so only there must each have a comment.
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported: exported .* should have comment"
