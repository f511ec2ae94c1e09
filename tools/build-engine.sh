#!/bin/sh
# Builds the engine as src/engine/libkeyplyr.a. Makevars calls it, and removes src/engine once
# the package is linked.
#
#   sh ../tools/build-engine.sh [TARGET-TRIPLE]
#
# KEYPLYR_PROFILE=dev builds without optimisation. CARGO_TARGET_DIR and CARGO_BUILD_JOBS are
# honoured.
set -eu
triple=${1:-}
cd ..
. tools/common.sh

work=$(pwd)/src/engine
mkdir -p "$work"

if [ -z "${CARGO_TARGET_DIR:-}" ]; then
  # `R CMD build` copies a checkout whole, and an installation must leave nothing behind.
  if is_checkout; then CARGO_TARGET_DIR=$KEYPLYR_CACHE/target; else CARGO_TARGET_DIR=$work; fi
fi
export CARGO_TARGET_DIR
export CARGO_BUILD_JOBS="${CARGO_BUILD_JOBS:-2}"

profile=${KEYPLYR_PROFILE:-release}
case $profile in
  dev) output=$CARGO_TARGET_DIR/$triple/debug ;;
  release) output=$CARGO_TARGET_DIR/$triple/release ;;
  *) fail "KEYPLYR_PROFILE must be 'dev' or 'release', not '$profile'." ;;
esac

set -- --profile "$profile"
[ -z "$triple" ] || set -- "$@" --target "$triple"
is_checkout || set -- "$@" --locked

if [ -f rust/vendor.tar.xz ]; then
  tar -xJf rust/vendor.tar.xz -C src/engine
  export CARGO_HOME="$work/home"
  set -- "$@" --offline --config 'source.crates-io.replace-with="vendored"' \
    --config 'source.vendored.directory="src/engine/vendor"'
fi

case $triple in
  *-windows-gnu)
    # Rust links build products with libgcc_eh, which Rtools has folded into libgcc.
    : >"$work/libgcc_eh.a"
    export LIBRARY_PATH="${LIBRARY_PATH:+$LIBRARY_PATH;}$(cygpath -m "$work")"
    ;;
esac

cargo --version
rustc --version
claim_output "$output" "$@"
cargo build --package keyplyr --lib "$@"
rm -f "$work/libkeyplyr.a"
ln "$output/libkeyplyr.a" "$work" 2>/dev/null || cp "$output/libkeyplyr.a" "$work"
