#!/usr/bin/env bash
# Runs a Lua process under a private daemon, and does what an operator would.
# Usage: demo/service.sh FOLDER_WITH_THE_BINARIES
set -euo pipefail
export PATH="$1:$PATH"
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT
# The daemon, the agent and the commands all look for the socket here.
export XDG_RUNTIME_DIR=$scratch

wait_until() {
  for _ in {1..200}; do
    if eval "$1" >/dev/null 2>&1; then return; fi
    sleep 0.05
  done
  echo "gave up waiting until: $1" >&2
  cat "$scratch/log" >&2
  exit 1
}

show() {
  printf '\n  %s\n  $ %s\n' "$1" "${*:2}"
  "${@:2}" | sed 's/^/    /'
}

scrape() {
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
  grep -E '^jitd_(agents|compiles_total|deopts_total|invalidations_total|code_bytes)\{.* [1-9]' <&3
}

jitd serve --listen 127.0.0.1:0 --state-dir "$scratch/state" 2>"$scratch/log" &
wait_until 'grep serving "$scratch/log"'
port=$(sed -n 's/.*listen=127.0.0.1:\([0-9]*\).*/\1/p' "$scratch/log")
JITD=service=orders jitd-lua "$(dirname "$0")/orders.lua" &
pid=$!
wait_until '[[ $(jitd deopts) == *float* ]]'

printf '\nThe same JIT as an operator sees it, through `jitd serve`:\n'
show "The processes on the host." jitd top
show "The lines at which compiled code gave up, and why." jitd deopts
show "The switch: a running process goes back to its interpreter." jitd set "$pid" off
show "Some of what Prometheus reads from /metrics." scrape
