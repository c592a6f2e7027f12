VERSION ?= 0.1.0
NAME    := terraform-provider-servicenow
SOURCE  := nowlimits/servicenow
PLUGINS ?= $(HOME)/.terraform.d/plugins
HOST     = $(shell go env GOOS)_$(shell go env GOARCH)
TOOL    := go run ./internal/cmd/tool
BUILD   := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build install mirror demo simulator test test-unit test-browser test-release test-tls testacc soak fuzz bench lint fmt generate

build:
	$(BUILD) -o bin/$(NAME)_v$(VERSION) .

install:
	@$(MAKE) --no-print-directory mirror MIRROR="$(PLUGINS)" PLATFORMS=$(HOST)

# OpenTofu resolves a short source address to its own registry, so the provider is installed under both hosts.
MIRROR    ?= dist/providers
PLATFORMS ?= $(sort linux_amd64 $(HOST))
mirror:
	@set -e; for platform in $(PLATFORMS); do for host in registry.terraform.io registry.opentofu.org; do \
		dir="$(MIRROR)/$$host/$(SOURCE)/$(VERSION)/$$platform"; \
		export GOOS=$${platform%_*} GOARCH=$${platform#*_}; \
		$(BUILD) -o "$$dir/$(NAME)_v$(VERSION)$$(go env GOEXE)" .; \
		echo "Installed in $$dir"; \
	done; done

demo:
	@go run ./internal/cmd/demo

simulator:
	@go run ./internal/cmd/simulator $(ARGS)

# Every test that needs no Terraform CLI. The nonexistent CLI path fails any other test that looks for one.
test-unit:
	TF_ACC= TF_ACC_TERRAFORM_PATH=/nonexistent/terraform \
		go test -skip '^TestAccCLI_' $$(go list ./... | grep -v /internal/e2e)

# -count 1 disables the test cache, which does not track the provider binary that the end-to-end tests build.
test:
	go test -count 1 -race -timeout 30m ./...

# Requires chromium on PATH, or the path of Chromium or Chrome in CHROMIUM.
test-browser:
	go test -count 1 -tags browser -run '^TestBrowser_' ./internal/report

# Requires git, gpg and GoReleaser.
test-release:
	go test -count 1 -timeout 20m -tags release -run '^TestRelease' ./internal/e2e

# Requires openssl, because Go's TLS server cannot renegotiate.
test-tls:
	go test -count 1 -tags openssl -run Renegotiation ./internal/servicenow

testacc:
	@test -n "$$SERVICENOW_INSTANCE_URL" || { echo "Set SERVICENOW_INSTANCE_URL and credentials first."; exit 1; }
	TF_ACC=1 go test -count 1 -v -timeout 30m -run '^TestAcc(API|CLI)_' ./internal/provider

soak:
	go test -count 1 -v -timeout 2h -run '^TestSoak' ./internal/e2e -soak.operations 10000 $(ARGS)
	go test -count 1 -v -timeout 2h -run '^TestSoak' ./internal/policy -soak.days 98 $(ARGS)
	go test -count 1 -timeout 2h -run '^TestModel' ./internal/policy -model.sequences 5000

FUZZTIME ?= 30s
fuzz:
	@set -e; for file in $$(grep -rl '^func Fuzz' internal); do for name in $$(sed -n 's/^func \(Fuzz[^(]*\).*/\1/p' $$file); do \
		echo "$$name"; go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 10x -fuzz "^$$name$$" "./$$(dirname $$file)"; \
	done; done

bench:
	@go run ./internal/cmd/bench $(ARGS)

lint:
	"$$($(TOOL) golangci-lint)" run
	"$$($(TOOL) actionlint)"
	"$$($(TOOL) actionlint)" examples/github-actions/*.yml

fmt:
	"$$($(TOOL) golangci-lint)" fmt
	"$$($(TOOL) terraform=1.15.5)" fmt -recursive examples

# tfplugindocs does not overwrite pages outside the Registry's layout, so docs is deleted first.
# An older Terraform would silently omit the action and list resource pages.
generate:
	rm -rf docs
	terraform="$$($(TOOL) terraform=1.15.5)" && PATH="$$(dirname "$$terraform"):$$PATH" CHECKPOINT_DISABLE=1 \
		go tool -modfile internal/tools/go.mod tfplugindocs generate --provider-name servicenow --rendered-provider-name ServiceNow
