#!/usr/bin/env bash
# Usage: dist.sh TARGET-FOLDER VERSION
#
# Builds the programs, the libraries and the wheels against an old glibc, and packs them in TARGET-FOLDER/dist.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1 version=$2
GLIBC=2.28
tools=$target/dist-tools work=$target/dist-build output=$target/dist

cc=$tools/bin/x86_64-conda-linux-gnu-gcc
if [[ ! -x $cc ]]; then
  hash micromamba || { echo "make dist takes a compiler for glibc $GLIBC from conda-forge; put micromamba on the PATH" >&2; exit 1; }
  micromamba create --quiet --yes --root-prefix "$target/test-tools/mamba" --prefix "$tools" --channel conda-forge \
    "gcc_impl_linux-64=12" "sysroot_linux-64=$GLIBC"
fi
# This file only adds the compiler's own folder to each program's search path.
rm -f "$tools"/lib/gcc/x86_64-conda-linux-gnu/*/specs
export CC=$cc CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$cc CARGO_TARGET_DIR=$work
make build

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
make --silent install BUILT="$work/release" DESTDIR="$stage" PREFIX=/usr/local SYSCONFDIR=/etc
strip --strip-debug "$stage"/usr/local/{bin/*,lib/libjitd.so.0}
rm -rf "$output"
mkdir -p "$output"
name=jitd-$version-x86_64-linux
mv "$stage/usr/local" "$stage/$name"
tar --create --xz --owner=0 --group=0 --mode=go+rX --file "$output/$name.tar.xz" --directory "$stage" "$name"
echo "$output/$name.tar.xz"
packaging/debian/build.sh "$work/release" "$version" "$output"

source scripts/python_tools.sh "$target"
for python_version in "${PYTHON_VERSIONS[@]}"; do
  python=$(find_python "$python_version")
  "$python" -m pip wheel --disable-pip-version-check --wheel-dir "$output" \
    --config-settings "build-args=--locked --compatibility=manylinux_${GLIBC/./_}" vms/python
done
"$(python_tools "$(find_python "${PYTHON_VERSIONS[0]}")")/python" -m build --sdist --outdir "$output" vms/python
(cd "$output" && sha256sum -- * >"$stage/sums" && mv "$stage/sums" SHA256SUMS)
