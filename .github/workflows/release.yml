# A tag such as v1.2.0 makes a GitHub release. Started by hand, this only builds and tests.
name: release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own architecture, so that it can be tested there.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: |
          version=$(awk -F'"' '/^version = / { print $2; exit }' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version."
            exit 1
          fi
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --strip --out dist
      - name: Test the installed wheel
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --upgrade pip
          "$RUNNER_TEMP/venv/bin/pip" install --group test dist/*.whl
          "$RUNNER_TEMP/venv/bin/pytest" -o pythonpath=
      - name: Pack the wheel's binary
        env:
          TARGET: ${{ matrix.target }}
        run: |
          mkdir "$RUNNER_TEMP/plain"
          cp LICENSE "$RUNNER_TEMP/venv/bin/kernlake" "$RUNNER_TEMP/plain"
          "$RUNNER_TEMP/plain/kernlake" --version
          tar -czf "dist/kernlake-$TARGET.tar.gz" -C "$RUNNER_TEMP/plain" kernlake LICENSE
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Attach everything to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum kernlake-* >SHA256SUMS
          # A release that was made on GitHub's site exists before its tag is pushed.
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" --clobber kernlake-* SHA256SUMS
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes kernlake-* SHA256SUMS
          fi
