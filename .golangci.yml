version: "2"
linters:
  enable: [errorlint, nilerr, unconvert]
  exclusions:
    # Closing a file that was only read, and printing to a buffer whose Flush is checked.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
