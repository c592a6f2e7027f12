name: Rate limits

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "50 * * * *"

env:
  SERVICENOW_INSTANCE_URL: https://acme.service-now.com
  SERVICENOW_OIDC_AUDIENCE: servicenow-terraform
  TF_IN_AUTOMATION: "true"
  TF_INPUT: "false"
  TF_LOG_PROVIDER: WARN # log each wait when it starts

# Steps start Terraform with exec, so that it receives a cancellation and releases the state lock.
jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    concurrency: # an older run must not overwrite the comment
      group: rate-limits-plan-${{ github.ref }}
      cancel-in-progress: true
    permissions: { contents: read, id-token: write, pull-requests: write }
    env:
      SERVICENOW_MAX_WAIT: 2m # fail early when throttled, with the reset time in the error
      SERVICENOW_REVIEW_FILE: review.jsonl
      TF_LOG_PROVIDER: "OFF" # the log would repeat each diagnostic in the comment
    defaults: { run: { working-directory: policies } }
    steps:
      - &checkout
        uses: actions/checkout@v6
      - &terraform
        uses: hashicorp/setup-terraform@v4
        with: { terraform_version: 1.15.5, terraform_wrapper: false }
      - &init
        run: |
          mkdir -p ~/.terraform.d
          cp -r ../providers ~/.terraform.d/plugins
          chmod -R +x ~/.terraform.d/plugins # a file committed from Windows is not executable
          exec terraform init
      - id: plan
        run: rm -f review.jsonl && exec terraform plan -no-color -lock=false >plan.txt 2>&1
      - name: Comment
        if: ${{ !cancelled() }} # also after a failure
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          OUTCOME: ${{ steps.plan.outcome }}
          MARKER: <!-- rate-limits --> # identifies this workflow's comment
        run: |
          [ "$OUTCOME" != skipped ] || echo "The plan did not start. See the job's log." >plan.txt
          cat plan.txt
          {
            printf '%s\n\n' "$MARKER"
            if [ "$OUTCOME" != success ] && [ ! -s review.jsonl ]; then
              echo "### ❌ The plan failed before any rate limit change was reviewed"
            else
              [ "$OUTCOME" = success ] || printf '> **The plan failed.** Its errors are in the output below.\n\n'
              .terraform/providers/*/nowlimits/servicenow/*/*/terraform-provider-servicenow* \
                review -max-bytes 45000 review.jsonl
            fi
            # Indented text is a code block. A comment holds 65,536 characters.
            printf '\n<details><summary>Plan output (the last 19 KB)</summary>\n\n'
            { echo; tr -d '\r' <plan.txt; } | sed 's/^/    /' | tail -c 19000 | tail -n +2
            printf '\n</details>\n'
          } >comment.md

          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --template "{{range .}}
            {{- if and .user (eq .user.login \"github-actions[bot]\") (hasPrefix \"$MARKER\" .body)}}
            {{- printf \"%.0f \" .id}}{{end}}{{end}}")
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/${id%% *}" --field body=@comment.md
          else
            gh api --silent --method POST "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: rate-limits-apply
    permissions: { contents: read, id-token: write }
    defaults: { run: { working-directory: policies } }
    steps:
      - uses: actions/checkout@v6
        with: { ref: main } # runs are not ordered, so an older commit could otherwise be applied last
      - *terraform
      - *init
      - run: exec terraform plan -no-color -out=saved.tfplan
      - run: exec terraform apply -no-color saved.tfplan

  record:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    concurrency: rate-limits-record
    permissions: { contents: read, id-token: write }
    defaults: { run: { working-directory: traffic } }
    steps:
      - *checkout
      - *terraform
      - *init
      - run: exec terraform plan -no-color -refresh-only -out=saved.tfplan # cannot destroy the history
      - run: exec terraform apply -no-color saved.tfplan

  check-history:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions: { contents: read, id-token: write }
    defaults: { run: { working-directory: traffic } }
    steps:
      - *checkout
      - *terraform
      - *init
      - run: |
          recorded_at=$(terraform output -raw recorded_at)
          expression="timecmp(timeadd(\"$recorded_at\", \"6h\"), timestamp()) >= 0"
          if [ "$(echo "$expression" | terraform -chdir="$RUNNER_TEMP" console)" != true ]; then
            echo "::error::The history was last recorded at $recorded_at, over 6 hours ago. Check the record job."
            exit 1
          fi
