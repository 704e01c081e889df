# Usage: source python_tools.sh TARGET-FOLDER
#
# Finds interpreters and tools for the CPython host. Whatever is missing goes under the folder.

PYTHON_VERSIONS=(3.14 3.15)
tools_folder=$1/test-tools

# Usage: find_python VERSION, such as 3.14 or 3.14.0
find_python() {
  local own=$tools_folder/python-$1 minor=${1:2:2} python
  local is_complete='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/internal")'
  for python in "$own/bin/python" "$(command -v "python$1")"; do
    "$python" -c "$is_complete" &>/dev/null && echo "$python" && return
  done
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --root-prefix "$tools_folder/mamba" --prefix "$own" \
      --channel conda-forge "python=$1.*=*_cp3$minor" >&2 &&
    echo "$own/bin/python"
}

# Usage: uwsgi_wheel PYTHON. Prints the path of a wheel of uWSGI, which is built once for each interpreter.
uwsgi_wheel() {
  local folder package=uwsgi
  local has_libpython='import glob, sysconfig; assert glob.glob("{LIBDIR}/libpython{LDVERSION}.*".format_map(sysconfig.get_config_vars()))'
  folder=$tools_folder/uwsgi-$({ realpath "$1" && "$1" -VV; } | cksum | cut -d ' ' -f 1)
  compgen -G "$folder/*.whl" && return
  # The program links with libpython. Without that, the same server comes as an extension module.
  "$1" -c "$has_libpython" &>/dev/null || package=pyuwsgi
  # A wheel in pip's cache may be linked with another interpreter's library.
  "$1" -m pip wheel --quiet --disable-pip-version-check --no-cache-dir --wheel-dir "$folder" "$package>=2.0.31" >&2 &&
    compgen -G "$folder/*.whl"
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
