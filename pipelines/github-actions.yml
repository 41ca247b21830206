# Copy to .github/workflows/ in a repository that holds kernlake. A runner keeps no files, so the
# dataset lives in a bucket: set the variables and secrets named below. In a fork, set the variable
# KERNLAKE_RELEASES to the OWNER/REPO whose releases to install.
name: kernlake nightly

on:
  # GitHub turns off a public repository's schedule after 60 days without activity in the repository.
  # To turn it on again, open this workflow in the Actions tab and choose "Enable workflow", or run
  # `gh workflow enable "kernlake nightly"`.
  schedule:
    - cron: "17 3 * * 1-6"
    - cron: "17 3 * * 0" # Sunday's run also verifies, as does one that is started by hand.
  workflow_dispatch:

permissions:
  contents: read

# Two jobs at once lose nothing, but may both sound one alarm.
concurrency: kernlake-nightly

defaults:
  run:
    shell: bash

jobs:
  ingest:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    env:
      KERNLAKE_DATASET: ${{ vars.KERNLAKE_DATASET }}
    steps:
      - name: Check the settings
        run: |
          : "${KERNLAKE_DATASET:?set this variable to a URL such as s3://bucket/lake}"
          mkdir -p ~/.local/bin
          echo ~/.local/bin >>"$GITHUB_PATH"
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Install the release of this version, if there is one
        id: release
        env:
          GH_REPO: ${{ vars.KERNLAKE_RELEASES || github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=v$(awk -F'"' '/^version = / { print $2; exit }' Cargo.toml)
          archive=kernlake-$(uname -m)-unknown-linux-gnu.tar.gz
          cd "$RUNNER_TEMP"
          if gh release download "$tag" --pattern "$archive" --pattern SHA256SUMS && [ -f "$archive" ]; then
            sha256sum --check --ignore-missing SHA256SUMS
            tar -xzf "$archive" -C ~/.local/bin kernlake
            echo installed=true >>"$GITHUB_OUTPUT"
          else
            echo "::notice::No release $tag could be had from $GH_REPO, so the checkout is compiled."
          fi
      - name: Look for a compiled binary
        id: cache
        if: steps.release.outputs.installed != 'true'
        uses: actions/cache/restore@v6
        with:
          path: ~/.local/bin/kernlake
          key: kernlake-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.*', 'src/**', 'queries/**') }}
      - name: Compile
        id: compile
        if: steps.release.outputs.installed != 'true' && steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --path . --root ~/.local
      # Saved at once, so that a night that fails later does not compile again.
      - name: Keep the compiled binary
        if: steps.compile.outcome == 'success'
        uses: actions/cache/save@v6
        with:
          path: ~/.local/bin/kernlake
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - name: Ingest
        id: ingest
        timeout-minutes: 60
        env: &credentials
          GITHUB_TOKEN: ${{ github.token }}
          # An unset variable would arrive as an empty region.
          AWS_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: kernlake run pipelines/nightly.toml
      # Also after a failure: when one source fails, the others are still committed.
      - name: Fail on a new regression or a silent host
        if: ${{ !cancelled() && steps.ingest.outcome != 'skipped' }}
        env: *credentials
        run: kernlake changes --new --fail-on-regression --fail-on-silence --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Verify
        if: ${{ !cancelled() && steps.ingest.outcome != 'skipped' && github.event.schedule != '17 3 * * 1-6' }}
        env: *credentials
        run: kernlake verify
      - name: Drop old snapshots
        if: ${{ !cancelled() && steps.ingest.outcome != 'skipped' }}
        env: *credentials
        run: kernlake gc
