#!/usr/bin/env bash
# Usage: build.sh BUILT VERSION OUTPUT-FOLDER
#
# Packs what `make install` installs from the folder BUILT, and prints the package's path. It needs no root.
set -euo pipefail
built=$1 version=$2 output=$3
here=$(cd "$(dirname "$0")" && pwd)
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
umask 022
chmod 755 "$stage"

make --silent --directory "$here/../.." install BUILT="$built" DESTDIR="$stage" PREFIX=/usr SYSCONFDIR=/etc >&2
programs=("$stage"/usr/bin/* "$stage"/usr/lib/{libjitd.so.0,jitd/liblua5.4.so.0})
# Symbols stay, since profiles show the interpreter's own functions.
strip --strip-debug "${programs[@]}"
glibc=$(objdump --dynamic-syms "${programs[@]}" | grep -o 'GLIBC_[0-9.]*' | sort --version-sort | tail -n 1)
size=$(du --summarize --block-size=1K "$stage" | cut -f 1)

install -D -m 755 -t "$stage/DEBIAN" "$here"/{postinst,prerm,postrm}
echo /etc/jitd/jitd.toml >"$stage/DEBIAN/conffiles"
echo "activate-noawait ldconfig" >"$stage/DEBIAN/triggers"
sed "s/@VERSION@/$version/; s/@GLIBC@/${glibc#GLIBC_}/; s/@SIZE@/$size/" "$here/control.in" >"$stage/DEBIAN/control"

mkdir -p "$output"
package=$output/jitd_${version}_amd64.deb
dpkg-deb --root-owner-group -Z"${COMPRESSION:-xz}" --build "$stage" "$package" >&2
echo "$package"
