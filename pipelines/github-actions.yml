# Copy to .github/workflows/ in a repository that holds kernlake. A runner keeps no files, so the
# dataset lives in a bucket: set the variables and secrets named below.
name: kernlake nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ingest:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/.local/bin/kernlake
          key: kernlake-${{ runner.os }}-${{ hashFiles('Cargo.*', 'src/**', 'queries/**') }}
      - if: steps.binary.outputs.cache-hit != 'true'
        run: cargo install --locked --path . --root ~/.local
      - name: Ingest
        env:
          KERNLAKE_DATASET: ${{ vars.KERNLAKE_DATASET }}
          GITHUB_TOKEN: ${{ github.token }}
          AWS_REGION: ${{ vars.AWS_REGION }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          : "${KERNLAKE_DATASET:?set it to a URL such as s3://bucket/lake}"
          ~/.local/bin/kernlake run pipelines/nightly.toml
          ~/.local/bin/kernlake gc
