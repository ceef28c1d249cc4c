version: "2"
run:
  build-tags: [e2e, long, moto, targets]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!**/sandbox/**", "!**/test/**", "!**/hack/bundle/**"]
          deny:
            - pkg: github.com/clusterapiprovidernested/cluster-api-provider-nested/sandbox
              desc: product code does not know of the sandbox
            - pkg: github.com/clusterapiprovidernested/cluster-api-provider-nested/test
              desc: product code does not know of tests
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega, github.com/onsi/gomega/gstruct]
  exclusions:
    rules:
      # Gomega is meant to be read without its package name.
      - linters: [revive]
        text: "^dot-imports"
        source: onsi/gomega
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
