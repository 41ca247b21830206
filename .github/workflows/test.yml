# Runs .ci/run. For a tag, release.yml calls this.
name: test

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    # This image has Chrome and chromedriver, so .ci/run does not ask apt for Chromium, which here is a snap.
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    env:
      # Incremental state is of no use to a single build, and takes gigabytes.
      CARGO_INCREMENTAL: "0"
    steps:
      - name: Make room for two builds of DataFusion
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      # Not the newest, since a new clippy can fail code that has not changed.
      - name: Install the crate's oldest Rust
        run: |
          version=$(awk -F'"' '/^rust-version = / { print $2; exit }' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      # No older cache is restored, since Cargo never deletes what it no longer needs.
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry/cache
            ~/.cargo/registry/index
            ~/.cache/kernlake/target
          key: test-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.toml', 'Cargo.lock') }}

      - name: Clone KernelBench, as it was when the expected figures were taken
        run: |
          clone=$RUNNER_TEMP/KernelBench
          git clone --quiet https://github.com/ScalingIntelligence/KernelBench "$clone"
          git -C "$clone" reset --quiet --hard 423217d9fda91e0c2d67e4a43bf62f96f6d104f1
          git -C "$clone" remote remove origin
          echo "KERNELBENCH_CLONE=$clone" >>"$GITHUB_ENV"
      - name: Mount a disk for the tests to fill
        run: |
          sudo mkdir /mnt/small
          sudo mount -t tmpfs -o size=4m tmpfs /mnt/small
          echo KERNLAKE_SMALL_DISK=/mnt/small >>"$GITHUB_ENV"
      - run: .ci/run
