name: Proofmark gate
description: Judge a pull request by running its tests with and without it, and write the job summary
branding:
  icon: check-circle
  color: green

inputs:
  checks:
    description: Commands whose tests are compared with the base, one a line. By default, those of the base's proofmark.toml, or the detected ones
  must-pass:
    description: Commands that must exit 0, one a line
  build:
    description: Commands that every trial runs first, one a line
  proof:
    description: "`required` if some test must fail without the change, or `optional`"
  waive:
    description: Ids of findings to let pass, one a line
  review:
    description: "`true` to have a verifier hold the change to its task, once the gate accepts. Give the step its API key with `env`"
    default: "false"
  task:
    description: What the change was meant to do, or an issue's address. By default, the pull request's title and description, or else the commit messages
  model:
    description: The verifier's model, as PROVIDER/NAME
  verifier:
    description: "`codex`, `claude` or `command:CMD`, in place of a model"
  max-cost:
    description: The most dollars that the review may spend
  base:
    description: The branch, tag or commit to compare with. By default, the pull request's base
  isolation:
    description: "`in-place`, `copy` or `mount`"
    default: in-place
  working-directory:
    description: A folder of the checkout, where the named commands run
    default: .
  fail-on-rejection:
    description: "`false` to pass the step on a rejection. It fails anyway if there is no verdict"
    default: "true"

outputs:
  outcome:
    description: "`accepted`, `rejected`, or `error` if there is no verdict"
    value: ${{ steps.gate.outputs.outcome }}
  proved:
    description: "`true` if it is accepted, and a test fails without the change and passes with it"
    value: ${{ steps.gate.outputs.proved }}
  receipt:
    description: The receipt's folder
    value: ${{ steps.gate.outputs.receipt }}
  report:
    description: The summary, as a Markdown file that fits a comment
    value: ${{ steps.gate.outputs.report }}

# Values reach the scripts as variables, and never as part of a command.
runs:
  using: composite
  steps:
    - name: Install Proofmark
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - name: Run the gate
      id: gate
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/gate"'
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_CHECKS: ${{ inputs.checks }}
        INPUT_MUST_PASS: ${{ inputs.must-pass }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_PROOF: ${{ inputs.proof }}
        INPUT_WAIVE: ${{ inputs.waive }}
        INPUT_REVIEW: ${{ inputs.review }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_VERIFIER: ${{ inputs.verifier }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        EVENT_TITLE: ${{ github.event.pull_request.title }}
        EVENT_BODY: ${{ github.event.pull_request.body }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ISOLATION: ${{ inputs.isolation }}
        INPUT_FAIL_ON_REJECTION: ${{ inputs.fail-on-rejection }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
