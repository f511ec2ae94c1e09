#!/bin/sh
# Builds and checks the packages for machines with no network, in dist/.
#
#   sh tools/dist.sh source|binary|check [OPTION...]
#
# source   the source package, with the Rust crates inside
# binary   installs that with cargo offline, packs the result, and tries it with no Rust
# check    R CMD check --as-cran on the source package, with the installation that `binary` made;
#          the options are passed on
set -eu
. tools/common.sh

root=$(pwd)
dist=$root/dist
tarball=$dist/keyplyr_$(sed -n 's/^Version: *//p' DESCRIPTION).tar.gz
work=$(mktemp -d "${TMPDIR:-/tmp}/keyplyr-dist.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

build_source() {
  rm -rf "$dist"
  R CMD build "$root"
  tar -xzf keyplyr_*.tar.gz
  (cd keyplyr && Rscript "$root/tools/dist-vendor.R")
  mkdir "$dist"
  Rscript -e 'tar(commandArgs(TRUE), "keyplyr", "gzip", 9, tar = "internal")' "$tarball"
  echo "Source package: $tarball"
}

build_binary() {
  [ -f "$tarball" ] || fail "There is no source package. Run 'make dist'."
  rm -rf "$dist/binary" "$dist/library"
  mkdir cargo-home "$dist/binary" "$dist/library"
  cd "$dist/binary"
  echo "Compiling offline, which takes some minutes. The log is $dist/install.log."
  # Nothing that an earlier build left may help. The symbol tables are for `check`.
  (
    unset CARGO_TARGET_DIR KEYPLYR_PROFILE
    export CARGO_HOME="$work/cargo-home" CARGO_NET_OFFLINE=true CARGO_BUILD_JOBS=2
    export _R_SHLIB_BUILD_OBJECTS_SYMBOL_TABLES_=true
    R CMD INSTALL --build --library="$dist/library" "$tarball"
  ) >"$dist/install.log" 2>&1 || fail "$(tail -n 40 "$dist/install.log")"
  try_binary "$dist"/binary/keyplyr_*
  echo "Binary package:" "$dist"/binary/keyplyr_*
}

# Rust may share a folder with R, so it is hidden behind commands that fail.
try_binary() (
  cd "$work"
  mkdir library no-rust
  for tool in cargo rustc; do
    printf '#!/bin/sh\nexit 127\n' >no-rust/$tool
    chmod +x no-rust/$tool
  done
  PATH=$work/no-rust:$PATH
  R CMD INSTALL --library=library "$1"
  Rscript -e '.libPaths(c("library", .libPaths()))' \
    -e 'source(commandArgs(TRUE))' "$root/inst/examples/switches.R"
)

check() {
  [ -d "$dist/library/keyplyr" ] || fail "There is no installation to check. Run 'make dist'."
  command -v checkbashisms >/dev/null ||
    fail "CRAN's checks need checkbashisms, which Debian's devscripts and Homebrew provide."
  # These would ask CRAN about the package, its links and its dependencies, and a server the time.
  mkdir -p repository/src/contrib
  : >repository/src/contrib/PACKAGES
  echo "options(repos = c(CRAN = 'file://$work/repository'))" >profile.R
  export R_PROFILE_USER="$work/profile.R"
  export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false
  # The PDF manual needs LaTeX.
  command -v pdflatex >/dev/null || set -- --no-manual "$@"
  R CMD check --as-cran "$@" --output="$dist" --library="$dist/library" \
    --install="check:$dist/install.log" "$tarball"
  ! grep -Eq '^Status:.*(ERROR|WARNING)' "$dist/keyplyr.Rcheck/00check.log" ||
    fail "R CMD check found errors or warnings. Its logs are in $dist/keyplyr.Rcheck."
}

case ${1:-} in
  source) build_source ;;
  binary) build_binary ;;
  check) shift && check "$@" ;;
  *) fail "Usage: sh tools/dist.sh source|binary|check" ;;
esac
