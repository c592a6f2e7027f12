version: "2"

run:
  build-tags: [browser, openssl, release]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forcetypeassert
    - gocritic
    - gosec
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      # Imports point down the layout in docs/contributing.md.
      rules:
        simulator:
          files: ["**/internal/testutil/simulator/*.go", "!$test"]
          allow:
            - $gostd
        base:
          files: ["**/internal/errs/*.go", "**/internal/textfmt/*.go", "!$test"]
          allow:
            - $gostd
        charset:
          files: ["**/internal/charset/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/text
        no-io:
          files:
            - "**/internal/ratelimit/**"
            - "**/internal/history/*.go"
            - "**/internal/review/*.go"
            - "**/internal/report/*.go"
            - "!$test"
          deny:
            - pkg: os
              desc: this package does no I/O
            - pkg: net/http
              desc: this package does no I/O
        ratelimit:
          files: ["**/internal/ratelimit/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/agext/levenshtein
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        usage:
          files: ["**/internal/ratelimit/usage/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit$
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        analysis:
          files: ["**/internal/ratelimit/analysis/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit$
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage
        reconcile:
          files: ["**/internal/ratelimit/reconcile/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit$
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        throttle:
          files: ["**/internal/throttle/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/hashicorp/go-retryablehttp
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        servicenow:
          files: ["**/internal/servicenow/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/hashicorp/go-cleanhttp
            - github.com/nowlimits/terraform-provider-servicenow/internal/charset
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
        lookup:
          files: ["**/internal/lookup/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
        directory:
          files: ["**/internal/directory/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/lookup
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
        store:
          files: ["**/internal/store/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/directory
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/lookup
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
        traffic:
          files: ["**/internal/traffic/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/directory
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/lookup
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/store
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
        history:
          files: ["**/internal/history/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        review:
          files: ["**/internal/review/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        access:
          files: ["**/internal/access/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/directory
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/lookup
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/store
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
            - github.com/nowlimits/terraform-provider-servicenow/internal/traffic
        policy:
          files: ["**/internal/policy/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x
            - github.com/nowlimits/terraform-provider-servicenow/internal/directory
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/history
            - github.com/nowlimits/terraform-provider-servicenow/internal/lookup
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/review
            - github.com/nowlimits/terraform-provider-servicenow/internal/servicenow
            - github.com/nowlimits/terraform-provider-servicenow/internal/store
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
            - github.com/nowlimits/terraform-provider-servicenow/internal/throttle
            - github.com/nowlimits/terraform-provider-servicenow/internal/traffic
        report:
          files: ["**/internal/report/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/history
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/review
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        cli:
          files: ["**/internal/cli/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/nowlimits/terraform-provider-servicenow/internal/charset
            - github.com/nowlimits/terraform-provider-servicenow/internal/errs
            - github.com/nowlimits/terraform-provider-servicenow/internal/history
            - github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit
            - github.com/nowlimits/terraform-provider-servicenow/internal/report
            - github.com/nowlimits/terraform-provider-servicenow/internal/textfmt
        plugin:
          files: ["**/internal/plugin/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/hashicorp/terraform-plugin
        provider:
          files: ["**/internal/provider/*.go", "!$test"]
          deny:
            - pkg: github.com/nowlimits/terraform-provider-servicenow/internal/testutil
              desc: test support is not linked into the provider
            - pkg: github.com/nowlimits/terraform-provider-servicenow/internal/plugin
              desc: the process is above the provider
            - pkg: github.com/nowlimits/terraform-provider-servicenow/internal/cli
              desc: the command line is above the provider
    gocritic:
      disabled-checks: [mapKey] # tests use sloppy input as keys
    gosec:
      excludes:
        - G101 # the simulator's credentials and the names of settings are not secrets
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # These exist to run programs and read files that their callers name.
      - path: (_test\.go|internal/(cmd|testutil/toolchain|testutil/workspace)/)
        linters: [gosec]

formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines:
      max-len: 120
      shorten-comments: true
      chain-split-dots: true
      reformat-tags: false
    goimports:
      local-prefixes: [github.com/nowlimits/terraform-provider-servicenow]
