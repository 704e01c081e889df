#!/usr/bin/env bash
# Usage: with_tools.sh FOLDER TEST-COMMAND...
#
# Runs the tests that need outside tools. A tool that is not installed is unpacked into FOLDER from
# Debian's packages, which needs no root and starts no service. The tests of a tool that cannot be
# had are skipped, which is a failure if CI=true.
set -euo pipefail
mkdir -p "$1"
root=$(cd "$1" && pwd)
shift

share=$root/usr/share/lua lib=$root/usr/lib/x86_64-linux-gnu
export PATH=$PATH:$root/usr/bin
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$lib:$root/lib/x86_64-linux-gnu
export LUA_CPATH_5_4=";;$lib/lua/5.4/?.so"
# Debian installs luacheck for Lua 5.1 only, but it runs on 5.4.
export LUA_PATH_5_4=";"
for folder in "$share/5.4" /usr/share/lua/5.1 "$share/5.1"; do
  LUA_PATH_5_4+=";$folder/?.lua;$folder/?/init.lua"
done
# An unpacked LuaJIT does not find its own modules.
export LUAJIT_PATH="$root/usr/share/luajit-2.1.0-beta3/?.lua;$root/usr/share/luajit-2.1/?.lua;;"

works() {
  case $1 in
    lpeg | cjson) lua5.4 -e "require '$1'" ;;
    luacheck) lua5.4 -e "require 'luacheck' require 'argparse' require 'lfs'" ;;
    luajit) LUA_PATH=$LUAJIT_PATH luajit -e "require 'jit.vmdef'" ;;
    luarocks) hash luarocks busted && lua5.4 -e "require 'luarocks.core.cfg' require 'busted.core' require 'system' require 'term'" ;;
    dpkg) dpkg-deb --version && objdump --version && systemd-sysusers --version && systemctl --version ;;
    luac) luac5.4 -v ;;
    perf) perf record -e cpu-clock --no-buildid-cache -o "$root/probe.data" true ;;
    gdb) gdb -nx -batch -ex run true ;;
    prometheus) prometheus --version && promtool --version ;;
    mle) mle -v && nm --version ;;
    pkg-config) pkgconf --version ;;
    redis) redis-server --version && openssl version ;;
    namespaces) unshare --map-root-user --pid --fork --mount-proc nsenter --version && works perf ;;
    systemd) systemd-socket-activate --version && systemd-analyze --help | grep -e --offline ;;
  esac
}

# Unpacks the packages, and those that they need and the system lacks.
unpack() (
  downloads=$(mktemp -d "$root/downloads.XXXXXX") && cd "$downloads" || exit
  trap 'rm -r "$downloads"' EXIT
  needed=$(apt-get install --simulate --no-install-recommends "$@" | awk '/^Inst / { print $2 }')
  [[ $needed ]] && apt-get download $needed || exit
  for package in *.deb; do dpkg-deb -x "$package" "$root" || exit; done
)

skips=() notes=()
# Usage: require TOOL TESTS ADVICE, where TESTS is how the names of the tool's tests start.
require() {
  local problem
  problem=$(works "$1" 2>&1) && return
  skips+=(--skip "$2")
  notes+=("SKIPPED $2*: ${problem%%$'\n'*}" "  To run it: $3")
}

# Usage: provide TOOL TESTS MORE-ADVICE PACKAGE...
provide() {
  local tool=$1 tests=$2 advice=$3
  shift 3
  works "$tool" &>/dev/null && return
  echo "Unpacking $* into $root"
  unpack "$@" &>"$root/$tool.log" || true
  require "$tool" "$tests" "apt-get update && apt-get install $*$advice (see $root/$tool.log)"
}

provide lpeg outside_tools::lpeg_ "" lua5.4 lua-lpeg
provide cjson outside_tools::cjson_ "" lua5.4 lua-cjson
provide luacheck outside_tools::luacheck_ "" lua5.4 lua-check
provide luac walkthrough::luac_ "" lua5.4
provide perf outside_tools::perf_ ", and have kernel.perf_event_paranoid at 2 or less" linux-perf
provide perf perf:: ", and have kernel.perf_event_paranoid at 2 or less" linux-perf binutils
provide gdb gdb:: ", and allow ptrace" gdb
provide prometheus prometheus:: "" prometheus
provide luajit luajit "" luajit
require perf luajit::perf_ "install linux-perf, and have kernel.perf_event_paranoid at 2 or less"
provide mle liblua:: "" mle binutils
provide pkg-config installed::pkg_config_ "" pkgconf
provide luarocks installed::luarocks_ "" lua5.4 luarocks lua-busted
provide redis store::fleet:: "" redis-server openssl
require namespaces namespaces:: "install util-linux, allow user namespaces, and have perf work"
# It is not unpacked, since it checks our units against the system's own.
require systemd systemd:: "apt-get update && apt-get install systemd (250 or later; it need not run)"
require dpkg package:: "use Debian, with binutils and systemd installed"

status=0
"$@" "${skips[@]}" || status=$?
if ((${#notes[@]})); then
  printf '%s\n' "${notes[@]}" >&2
  if [[ ${CI:-} == true ]]; then
    echo "With CI=true, a skipped test is a failure." >&2
    exit 1
  fi
fi
exit "$status"
