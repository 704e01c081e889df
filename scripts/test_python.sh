#!/usr/bin/env bash
# Usage: test_python.sh TARGET-FOLDER
#
# For each CPython that jitd supports, builds the wheel, installs it in a fresh environment, and tests it.
# A CPython that cannot be had is skipped, which is a failure if CI=true.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1 cargo=${CARGO:-cargo}
source scripts/python_tools.sh "$target"

status=0
for version in "${PYTHON_VERSIONS[@]}"; do
  if ! python=$(find_python "$version"); then
    echo "SKIPPED the tests on CPython $version. To run them, put python$version, with its headers, or micromamba on the PATH." >&2
    [[ ${CI:-} != true ]] || status=1
    continue
  fi
  environment=$target/test-tools/wheel-$version
  rm -rf "$environment"
  "$python" -m venv "$environment"
  "$(python_tools "$python")/maturin" build --quiet --locked --manifest-path vms/python/Cargo.toml \
    --interpreter "$python" --target-dir "$target" --out "$environment/wheels"
  "$environment/bin/pip" install --quiet --disable-pip-version-check "$environment"/wheels/*.whl \
    --requirement vms/python/tests/requirements.txt
  skips=()
  if uwsgi=$(uwsgi_wheel "$environment/bin/python"); then
    "$environment/bin/pip" install --quiet --disable-pip-version-check "$uwsgi"
  else
    echo "SKIPPED the tests of uWSGI on CPython $version. To run them, make \`pip wheel uwsgi\` work, which needs a C compiler." >&2
    skips+=(--ignore vms/python/tests/test_uwsgi.py)
    [[ ${CI:-} != true ]] || status=1
  fi
  export JITD_TEST_PYTHON=$environment/bin/python JITD_TEST_JITD=$target/debug/jitd
  "$JITD_TEST_PYTHON" -B -m pytest --quiet -p no:cacheprovider --numprocesses auto "${skips[@]}" vms/python/tests || status=1
  $cargo test --workspace --locked --test python -- --ignored --skip leaks || status=1
  bash scripts/with_tools.sh "$target/test-tools" \
    $cargo test --workspace --locked --test service -- --ignored python:: || status=1
done
echo "The test for leaks is no part of this run, since it takes a debug build of CPython; see docs/testing.md."
exit "$status"
