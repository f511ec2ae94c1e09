# Checks the source package on Linux, macOS and Windows, and builds a binary package on each.
#
# This workflow passes actionlint, but has never been run.
name: Packages

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  source:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Bundle the crates
        run: sh tools/dist.sh source
        env:
          # This build only runs the vignettes.
          KEYPLYR_PROFILE: dev
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/keyplyr_*.tar.gz
          if-no-files-found: error

  binary:
    needs: source
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, r: release, target: x86_64-unknown-linux-gnu}
          - {os: macos-latest, r: release, target: aarch64-apple-darwin}
          - {os: windows-latest, r: release, target: x86_64-pc-windows-gnu}
          - {os: windows-latest, r: oldrel-1, target: x86_64-pc-windows-gnu}
    steps:
      - uses: actions/checkout@v4
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update --target ${{ matrix.target }}
      - uses: actions/download-artifact@v4
        with:
          name: source
          path: dist
      - name: Check
        shell: Rscript {0}
        run: |
          # Tests whose outside data or programs are absent then skip, and don't fail.
          Sys.setenv(CI = "false", `_R_CHECK_CRAN_INCOMING_REMOTE_` = "false")
          rcmdcheck::rcmdcheck(
            Sys.glob("dist/keyplyr_*.tar.gz"),
            args = c("--as-cran", "--no-manual"), error_on = "warning"
          )
      - name: Build the binary package
        shell: Rscript {0}
        run: |
          tarball <- normalizePath(Sys.glob("dist/keyplyr_*.tar.gz"))
          dir.create("dist/binary")
          setwd("dist/binary")
          stopifnot(tools::Rcmd(c("INSTALL", "--build", shQuote(tarball))) == 0)
      - name: Run the demo
        run: Rscript inst/examples/switches.R
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.os }}-r-${{ matrix.r }}
          path: dist/binary/keyplyr_*
          if-no-files-found: error
