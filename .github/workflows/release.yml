name: Release

on:
  push:
    tags: ["v*.*.*"]
  # A manual run builds the archives and the wheels, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build the archive and the wheel
        run: scripts/package dist
      - name: Run the demo from the archive
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components=1
          "$RUNNER_TEMP/bin/proofmark" demo
      - name: Install the wheel with uv, and run the demo from it
        working-directory: ${{ runner.temp }}
        env:
          UV_TOOL_BIN_DIR: ${{ runner.temp }}/from-wheel
        run: |
          python3 -m venv uv
          uv/bin/pip install --quiet uv
          uv/bin/uv tool install "$GITHUB_WORKSPACE"/dist/*.whl
          from-wheel/proofmark demo
      - name: Check that the tag is the version
        if: github.event_name == 'push'
        run: test "$("$RUNNER_TEMP/bin/proofmark" --version)" = "proofmark ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
