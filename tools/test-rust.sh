#!/bin/sh
# Lints and tests the Rust code. It runs under with-tools.sh.
set -eu
. tools/common.sh

claim_output "$CARGO_TARGET_DIR/debug" --profile dev
echo "== rustfmt"
cargo fmt --all --check
echo "== clippy"
cargo clippy --quiet --locked --workspace --all-targets -- -D warnings
echo "== Rust tests"
cargo test --quiet --locked --package keyplyr-engine
