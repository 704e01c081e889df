#!/usr/bin/env bash
# Usage: python_suites.sh TARGET-FOLDER [--python PYTHON] [ARGUMENT...]
#
# Runs python_suites/, which takes the arguments, on an interpreter that has jitd and pip. Without
# --python, it builds the wheel for the first CPython and installs it in a fresh environment.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1
folder=$target/python-suites
shift

if [[ ${1:-} == --python ]]; then
  python=$2
  shift 2
else
  source scripts/python_tools.sh "$target"
  version=${PYTHON_VERSIONS[0]} environment=$folder/environment
  if ! stock=$(find_python "$version"); then
    echo "There is no CPython $version. Put python$version, with its headers, or micromamba on the PATH." >&2
    exit 1
  fi
  "$stock" -m venv --clear "$environment"
  # Most of the time goes to compiling, so the JIT is a release build.
  "$(python_tools "$stock")/maturin" build --quiet --release --locked --manifest-path vms/python/Cargo.toml \
    --interpreter "$stock" --target-dir "$target" --out "$environment/wheels"
  python=$environment/bin/python
  "$python" -m pip install --quiet --disable-pip-version-check "$environment"/wheels/*.whl
fi
PYTHONPATH=scripts exec "$python" -P -m python_suites "$folder" "$@"
