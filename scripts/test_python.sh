#!/usr/bin/env bash
# Usage: test_python.sh TARGET-FOLDER [--quick PYTEST-ARGUMENT...]
#
# For each CPython that jitd supports, builds the wheel, installs it in a fresh environment, and tests it.
# Some of the tests then run with the same wheel on the version's first release, whose layouts differ most.
# A CPython that cannot be had is skipped, which is a failure if CI=true.
#
# With --quick, it takes the first CPython only, keeps its environment, and runs only the files of pytest
# that need no `jitd` command.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1 cargo=${CARGO:-cargo}
source scripts/python_tools.sh "$target"
export MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1

is_quick=false
if [[ ${2:-} == --quick ]]; then
  is_quick=true PYTHON_VERSIONS=("${PYTHON_VERSIONS[0]}")
  shift 2
fi

status=0
failures=$(mktemp)
trap 'rm -f "$failures" "$failures.last"' EXIT

# Usage: step NAME COMMAND...
# The end of a failed step's output is shown again at the end, where the later steps do not bury it.
step() {
  local name=$1
  shift
  "$@" 2>&1 | tee "$failures.last" && return
  status=1
  { echo "FAILED: $name"; grep -vE '\.\.\. ok$|^$' "$failures.last" | tail -n 60; } >>"$failures"
}

skip_cpython() {
  echo "SKIPPED the tests on CPython $1. To run them, put python$1, with its headers, or micromamba on the PATH." >&2
  [[ ${CI:-} != true ]] || status=1
}

# Usage: test_on_release RELEASE WHEEL
test_on_release() {
  local python environment=$target/test-tools/wheel-$1
  python=$(find_python "$1") || { skip_cpython "$1" && return; }
  "$python" -m venv --clear "$environment"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "$2" pytest pytest-xdist
  step "pytest on CPython $1" "$environment/bin/python" -B -m pytest --quiet -p no:cacheprovider --numprocesses auto \
    vms/python/tests/test_{api,monitoring,obstacles,preforking}.py
}

for version in "${PYTHON_VERSIONS[@]}"; do
  python=$(find_python "$version") || { skip_cpython "$version" && continue; }
  environment=$target/test-tools/wheel-$version
  if $is_quick && [[ -d $environment ]]; then
    "$environment/bin/python" -m pip uninstall --quiet --yes jitd
  else
    "$python" -m venv --clear "$environment"
  fi
  "$(python_tools "$python")/maturin" build --quiet --locked --manifest-path vms/python/Cargo.toml \
    --interpreter "$python" --target-dir "$target" --out "$environment/wheels"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "$environment"/wheels/*.whl \
    --requirement vms/python/tests/requirements.txt
  export JITD_TEST_PYTHON=$environment/bin/python JITD_TEST_JITD=$target/debug/jitd
  pytest=("$JITD_TEST_PYTHON" -B -m pytest --quiet -p no:cacheprovider --numprocesses auto vms/python/tests)
  if $is_quick; then
    exec "${pytest[@]}" --ignore=vms/python/tests/test_{uwsgi,tools,obstacles,costs}.py "$@"
  fi
  skips=()
  if uwsgi=$(uwsgi_wheel "$environment/bin/python"); then
    "$environment/bin/python" -m pip install --quiet --disable-pip-version-check "$uwsgi"
  else
    echo "SKIPPED the tests of uWSGI on CPython $version. To run them, make \`pip wheel uwsgi\` work, which needs a C compiler." >&2
    skips+=(--ignore vms/python/tests/test_uwsgi.py)
    [[ ${CI:-} != true ]] || status=1
  fi
  step "pytest on CPython $version" "${pytest[@]}" "${skips[@]}"
  step "generated programs on CPython $version" $cargo test --workspace --locked --test python -- --ignored --skip leaks
  step "the daemon with CPython $version" bash scripts/with_tools.sh "$target/test-tools" \
    $cargo test --workspace --locked --test service -- --ignored python::
  test_on_release "$version.0" "$environment"/wheels/*.whl
done
echo "The test for leaks is no part of this run, since it takes a debug build of CPython; see docs/testing.md."
cat "$failures" >&2
exit "$status"
