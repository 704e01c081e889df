#!/usr/bin/env bash
# Usage: test.sh TARGET-FOLDER [PART...]
#
# Installs each package in TARGET-FOLDER/dist as a user would, and requires it to compile code. The parts are the
# functions test_PART. The last two build from source, which takes minutes, and test the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD target=$1 dist=$1/dist
shift
source scripts/python_tools.sh "$target"
tools=$(python_tools "$(find_python "${PYTHON_VERSIONS[0]}")")

# One of each layout. A bare version is the release that the wheel was built with.
RELEASES=(3.14.0 3.14.3 3.14.4 3.14 3.15.0 3.15)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CARGO_TARGET_DIR JITD PYTHONPATH
export XDG_CACHE_HOME=$work/cache

# Usage: expect_compiles JITD COMMAND...
expect_compiles() {
  JITD=stats=$work/stats "$1" run -- "${@:2}" 2>report || { cat report >&2 && exit 1; }
  grep --quiet --extended-regexp '"(call|osr)_entries": *[1-9]' stats || { echo "no compiled code ran" >&2 && exit 1; }
  rm stats
}

expect_lua() {
  expect_compiles "$1/jitd" "$1/jitd-lua" -e 'local sum = 0 for i = 1, 1e8 do sum = sum + i end assert(sum == 5000000050000000)'
}

expect_python() {
  expect_compiles "$1/jitd" "$1/python" -m jitd -c 'assert sum(i for i in range(10**7)) == 49999995000000'
}

# Usage: install_with_pip VERSION REQUIREMENT...
install_with_pip() {
  "$(find_python "$1")" -m venv --clear venv
  venv/bin/pip install --quiet --disable-pip-version-check "${@:2}"
}

test_tarball() {
  tar --extract --file "$dist"/jitd-*.tar.xz --strip-components=1 --one-top-level=tarball
  expect_lua "$work/tarball/bin"
}

# `make test` has dpkg install, upgrade and purge it.
test_deb() {
  dpkg-deb --extract "$dist"/jitd_*.deb deb
  expect_lua "$work/deb/usr/bin"
}

test_wheels() {
  local wheel release tests=$repository/vms/python/tests
  for wheel in "$dist"/*.whl; do
    # It fails if the wheel needs a newer glibc than its name says.
    PATH=$tools:$PATH auditwheel repair --plat "$(basename "${wheel##*-}" .whl)" --wheel-dir audited "$wheel"
  done
  for release in "${RELEASES[@]}"; do
    wheel=$(echo "$dist"/*-cp3"${release:2:2}"-*.whl)
    install_with_pip "$release" "$wheel" --requirement "$tests/requirements.txt"
    (
      export PATH=$work/venv/bin:/usr/bin:/bin JITD_TEST_JITD=$work/venv/bin/jitd
      python -VV
      expect_python "$work/venv/bin"
      python -B -m pytest --quiet -p no:cacheprovider --numprocesses auto "$tests" --ignore "$tests/test_uwsgi.py"
    )
  done
}

test_sdist() {
  CARGO_TARGET_DIR=$work/target install_with_pip "${PYTHON_VERSIONS[0]}" --no-cache-dir "$dist"/jitd-*.tar.gz
  expect_python "$work/venv/bin"
}

test_git() {
  CARGO_TARGET_DIR=$work/target install_with_pip "${PYTHON_VERSIONS[0]}" --no-cache-dir "git+file://$repository#subdirectory=vms/python"
  expect_python "$work/venv/bin"
  cargo install --quiet --locked --target-dir "$work/target" --root cargo --git "file://$repository" jitd jitd-lua
  expect_lua "$work/cargo/bin"
}

(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
parts=("$@")
(($#)) || parts=(tarball deb wheels sdist git)
for part in "${parts[@]}"; do
  "test_$part"
  echo "PASSED $part"
done
