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
        # A program imports only its own packages, the API types and internal/. Tests may import any.
        manager:
          files: ["!$test", "${base-path}/controllers/**", "${base-path}/controlplane/**", "${base-path}/cmd/manager/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controllers
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane
          deny: &other-programs
            - pkg: github.com/clusterapiprovidernested/cluster-api-provider-nested/
              desc: programs share code through internal/
        syncer:
          files: ["!$test", "${base-path}/syncer/**", "${base-path}/cmd/syncer/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/syncer
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api
          deny: *other-programs
        vn-agent:
          files: ["!$test", "${base-path}/vn-agent/**", "${base-path}/cmd/vn-agent/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/vn-agent
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api
          deny: *other-programs
        cell:
          files: ["!$test", "${base-path}/cell/**", "${base-path}/cmd/cell-*/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/cell
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api
          deny: *other-programs
        cli:
          files: ["!$test", "${base-path}/cli/**", "${base-path}/cmd/kubectl-nested/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/cli
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api
          deny: *other-programs
        shared:
          files: ["!$test", "${base-path}/api/**", "${base-path}/internal/**"]
          list-mode: lax
          allow:
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/api
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/internal
            - github.com/clusterapiprovidernested/cluster-api-provider-nested/controlplane/nested/api
          deny: *other-programs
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
