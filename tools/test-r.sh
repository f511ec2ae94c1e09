#!/bin/sh
# Checks the R package as it is shipped, then lints it. It runs under with-tools.sh.
set -eu
. tools/common.sh

root=$(pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/keyplyr-check.XXXXXX")
checked=$work/keyplyr.Rcheck

echo "== NAMESPACE and man/"
Rscript tools/document.R --check
Rscript tools/check-index.R

# The check looks for dependency cycles in R's repositories. An empty one keeps it off the network.
mkdir -p "$work/repository/src/contrib"
: >"$work/repository/src/contrib/PACKAGES"
echo "options(repos = c(CRAN = 'file://$work/repository'))" >"$work/profile.R"

export NOT_CRAN=true
export KEYPLYR_SHARED="${KEYPLYR_SHARED:-$root/../shared}"

echo "== R CMD check"
cd "$work"
R CMD build "$root"
status=0
R_PROFILE_USER=$work/profile.R _R_CHECK_TESTS_NLINES_=0 \
  R CMD check --no-manual keyplyr_*.tar.gz || status=$?
cd "$root"

# A failure's output has been shown in full; a success shows none.
[ ! -f "$checked/tests/testthat.Rout" ] ||
  sed -n '/^> test_check/,/^> *$/p' "$checked/tests/testthat.Rout" | grep -v '^>'
[ -d "$checked/keyplyr" ] || cat "$checked/00install.out"
if [ "$status" -ne 0 ] || grep -Eq '^Status:.*(ERROR|WARNING)' "$checked/00check.log"; then
  fail "R CMD check found errors or warnings. Its logs are in $checked."
fi

echo "== lintr"
R_LIBS="$checked:$R_LIBS" Rscript tools/lint.R
rm -rf "$work"
