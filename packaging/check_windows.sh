#!/usr/bin/env bash
# With wine and binutils: check_windows.sh INSTALLER. Qt cannot start under Wine, so no window is tried.
set -euo pipefail
export WINEPREFIX=$(mktemp -d) WINEDEBUG=-all WINEDLLOVERRIDES="winedbg.exe=d;mscoree=d;mshtml=d"
trap 'wineserver -k || true; rm -rf "$WINEPREFIX"' EXIT
app=$WINEPREFIX/drive_c/Obverse
wine "$1" /S '/D=C:\Obverse'

# Three things that Wine 8 lacks, and Windows has.
echo 'import sys; sys.modules["_wmi"] = None' > "$app/runtime/Lib/site-packages/sitecustomize.py"
printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$WINEPREFIX/random.def"
ld -m i386pep --shared -e 0 -o "$app/runtime/bcryptprimitives.dll" "$WINEPREFIX/random.def"
WINEDLLOVERRIDES="ucrtbase=n,b;$WINEDLLOVERRIDES" wine cmd /c 'C:\Obverse\obverse.cmd' selftest < <(true) 2>&1 | cat

echo mine > "$app/study.obverse"
wine "$app/uninstall.exe" /S
wineserver -w
test ! -e "$app/runtime" -a -s "$app/study.obverse"
echo "The installer passed."
