# Usage: source python_tools.sh TARGET-FOLDER
#
# Finds interpreters and tools for the CPython host. Whatever is missing goes under the folder.

PYTHON_VERSIONS=(3.14 3.15)
tools_folder=$1/test-tools

# Usage: find_python VERSION
find_python() {
  local own=$tools_folder/python-$1 python
  local is_complete='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/internal")'
  for python in "$own/bin/python" "$(command -v "python$1")"; do
    "$python" -c "$is_complete" &>/dev/null && echo "$python" && return
  done
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --root-prefix "$tools_folder/mamba" --prefix "$own" \
      --channel conda-forge "python=$1.*=*_cp${1/./}" >&2 &&
    echo "$own/bin/python"
}

# Usage: python_tools PYTHON. Prints the folder that has maturin, mypy and ruff.
python_tools() {
  local tools=$tools_folder/python-tools list=vms/python/requirements-dev.txt
  if ! cmp --silent "$list" "$tools/installed.txt"; then
    "$1" -m venv --clear "$tools" &&
      "$tools/bin/pip" install --quiet --disable-pip-version-check --requirement "$list" >&2 &&
      cp "$list" "$tools/installed.txt" || return
  fi
  echo "$tools/bin"
}
