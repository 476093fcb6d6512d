version: "2"
run:
  build-tags: [openblas]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    misspell:
      ignore-rules: [centre, centred]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: indent-error-flow
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
