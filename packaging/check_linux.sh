#!/usr/bin/env bash
# As root, with xvfb and x11-utils: check_linux.sh INSTALLER
# Uses it as an unprivileged user with an awkward name, no network, and no Python or compiler on PATH.
set -euo pipefail
if [[ -z ${INSIDE:-} ]]; then
    INSIDE=1 exec unshare --net xvfb-run -a "$0" "$@"
fi
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
home="$place/Zoë O'Test" app="$place/Zoë O'Test/.local/share/obverse"
mkdir -p "$home" "$place/bin"
for tool in sh ls mkdir mktemp rm rmdir mv ln cat chmod tail grep cut sed tar xz dirname readlink; do
    ln -s "$(type -P "$tool")" "$place/bin/"
done
cp "$1" "$place/installer.run"
cp "$XAUTHORITY" "$place/authority"
chmod -R a+rX "$place"
chown 65534 "$home"
user=(setpriv --reuid=65534 --regid=65534 --clear-groups env -i -C "$home" LANG=C.UTF-8 HOME="$home"
    PATH="$place/bin:$home/.local/bin" DISPLAY="$DISPLAY" XAUTHORITY="$place/authority")

"${user[@]}" sh "$place/installer.run"
du -sm "$app"
chmod -R a-w "$app"
"${user[@]}" obverse selftest
"${user[@]}" obverse example risk demo
"${user[@]}" obverse run demo/risk.obverse --out demo/out >/dev/null 2>&1
"${user[@]}" obverse verify demo/out
test -s "$home/demo/out/risk.png"

time_window() {
    local start=$(date +%s%N)
    "${user[@]}" "${@:2}" &
    timeout 60 sh -c "until xwininfo -name Obverse 2>/dev/null | grep -q IsViewable; do sleep 0.02; done"
    echo "$1: a window after $((($(date +%s%N) - start) / 1000000)) ms"
    kill $! && wait $! || true
    sleep 0.3
}
for _ in 1 2 3; do
    time_window Obverse obverse
    time_window "Bare PySide6 and pyqtgraph" "$app/runtime/bin/python3.12" -Ic \
        "import pyqtgraph as pg; app = pg.mkQApp(); window = pg.plot(title='Obverse'); app.exec()"
done

chmod -R u+w "$app"
"${user[@]}" "$app/uninstall"
test ! -e "$app" -a ! -L "$home/.local/bin/obverse" -a ! -e "$home/.local/share/applications/obverse.desktop"
test -s "$home/demo/risk.obverse"
echo "The installer passed."
