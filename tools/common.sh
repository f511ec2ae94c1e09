# shellcheck shell=sh
# What the build scripts share. It is sourced, from the top of the package.

KEYPLYR_CACHE=${KEYPLYR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keyplyr}
RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)

# An R that was started from a desktop doesn't have rustup's folder on its path.
PATH="$PATH:$HOME/.cargo/bin"

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

rust_is_recent() {
  cargo --version >/dev/null 2>&1 || return 1
  minor=$(rustc --version 2>/dev/null | sed -n 's/^rustc 1\.\([0-9]*\).*/\1/p')
  [ "${minor:-0}" -ge "$(echo "$RUST_VERSION" | cut -d. -f2)" ]
}

# `R CMD build` leaves this file out, so a tree without it is an unpacked tarball.
is_checkout() {
  [ -f .Rbuildignore ]
}

# Cargo judges freshness by file times, so in a target folder that several copies of the source
# share it could take another copy's build for this one's. Unless the output folder $1 was last used
# by this checkout or by the same source, this drops keyplyr's own crates and keeps their
# dependencies. The other arguments go to `cargo clean`.
claim_output() {
  output=$1
  shift
  sum=$(find Cargo.toml Cargo.lock rust -type f -exec cksum {} + | sort | cksum)
  if is_checkout; then owner=$(pwd); else owner=$sum; fi
  if [ -d "$output" ] && ! grep -qsFx -e "$owner" -e "$sum" "$output/keyplyr-source"; then
    cargo clean --quiet --package keyplyr --package keyplyr-engine "$@"
  fi
  mkdir -p "$output"
  printf '%s\n' "$owner" "$sum" >"$output/keyplyr-source"
}
