#!/bin/sh
# Runs a command with R, the R packages and Rust on hand, installing what is missing.
#
#   sh tools/with-tools.sh use|build|develop COMMAND...
#
# `use` provides what the package needs to run. `build` adds what its documents, benchmark and
# linters need, and `develop` also Spark, for its tests.
# The machine's own R and Rust come first, and conda-forge second. Everything that is installed
# or built goes in $KEYPLYR_CACHE, which is safe to delete.
set -eu
. tools/common.sh

purpose=$1
shift

# Installs into the conda environment $1 whichever of the other arguments (`name` or
# `name=version`) it lacks, and puts it on the path.
conda_provide() {
  prefix=$1
  shift
  missing=
  for spec in "$@"; do
    case $spec in
      *=*) pattern="${spec%%=*}-${spec##*=}[.-]*" ;;
      *) pattern="$spec-[0-9]*" ;;
    esac
    [ -n "$(find "$prefix/conda-meta" -name "$pattern" 2>/dev/null)" ] || missing="$missing $spec"
  done
  if [ -n "$missing" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    if [ -d "$prefix/conda-meta" ]; then action=install; else action=create; fi
    echo "Installing from conda-forge into $prefix:$missing" >&2
    "$conda" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "$@" >&2 || return 1
  fi
  PATH="$prefix/bin:$PATH"
  # conda-forge's Quarto finds its parts through the variables that these set.
  for script in deno_dom.sh quarto.sh; do
    script=$prefix/etc/conda/activate.d/$script
    # shellcheck disable=SC1090
    [ ! -f "$script" ] || . "$script"
  done
}

# Puts a library that is private to this build of R first, so the user's own is never changed.
use_private_library() {
  build=$(Rscript --vanilla -e 'cat(R.version$platform, format(getRversion()), sep = "-")')
  mkdir -p "$KEYPLYR_CACHE/library/$build"
  export R_LIBS="$KEYPLYR_CACHE/library/$build${R_LIBS:+:$R_LIBS}"
}

own_r_serves() (
  rscript=$(command -v Rscript) || exit 1
  [ "$rscript" != "$KEYPLYR_CACHE/env/bin/Rscript" ] || exit 1
  use_private_library
  Rscript tools/install-packages.R "$purpose"
)

rust_serves() {
  rust_is_recent || return 1
  [ "$purpose" = use ] || { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1
}

# shellcheck disable=SC2046 # one word for each package
if ! own_r_serves && ! conda_provide "$KEYPLYR_CACHE/env" \
  $(sed -n '/^dependencies:/,$s/^ *- *\([^ #]*\).*/\1/p' environment.yml); then
  fail "keyplyr found no R that it can use, and couldn't install one. Install either of:" \
    "  - micromamba, mamba or conda, with access to conda-forge" \
    "  - R and the packages that DESCRIPTION lists (for the tests, also lintr and roxygen2)"
fi
use_private_library

# Only the benchmark's report and one test need Quarto, and each says so if it is missing.
if [ "$purpose" != use ] && ! command -v quarto >/dev/null; then
  conda_provide "$KEYPLYR_CACHE/quarto" quarto || true
fi

if ! rust_serves && ! { conda_provide "$KEYPLYR_CACHE/rust" rust c-compiler && rust_serves; }; then
  fail "keyplyr found no Rust that it can use, and couldn't install one. Install either of:" \
    "  - Rust $RUST_VERSION or later (for the tests, with rustfmt and clippy): https://rustup.rs" \
    "  - micromamba, mamba or conda, with access to conda-forge"
fi

[ "$purpose" != develop ] || . tools/provide-spark.sh

# R sets this when it builds, and extendr is rebuilt whenever it changes.
R_INCLUDE_DIR=$(Rscript --vanilla -e 'cat(R.home("include"))')
export R_INCLUDE_DIR
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$KEYPLYR_CACHE/target}"
export CARGO_BUILD_JOBS="${CARGO_BUILD_JOBS:-$(getconf _NPROCESSORS_ONLN)}"

# A background job inherits SIGINT as ignored. R leaves it so, and a shell can't undo it, but the
# tests of Ctrl-C need it.
if [ "$purpose" = develop ] && command -v perl >/dev/null; then
  # shellcheck disable=SC2016 # Perl's own variables
  exec perl -e '$SIG{INT} = "DEFAULT"; exec { $ARGV[0] } @ARGV; die "$ARGV[0]: $!\n"' -- "$@"
fi
exec "$@"
