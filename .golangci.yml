version: "2"
linters:
  enable: [errorlint, lll, nilerr, unconvert]
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    # Closing a file that was only read, and printing to a buffer whose Flush is checked.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
