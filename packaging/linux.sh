#!/bin/sh
# Installs Obverse for the present user: sh THIS_FILE [FOLDER]. An archive follows the script.
set -eu
data=${XDG_DATA_HOME:-$HOME/.local/share}
folder=${1:-$data/obverse}
if [ -n "$(ls -A "$folder" 2>/dev/null)" ] && [ ! -e "$folder/runtime/obverse.svg" ]; then
    echo "$folder holds other files. Choose an empty folder: sh $0 FOLDER" >&2
    exit 2
fi
mkdir -p "$folder" "$data/applications" "$data/mime/packages" "$HOME/.local/bin"
folder=$(cd "$folder" && pwd)

# An earlier version stays until the new one is whole.
draft=$(mktemp -d "$folder/.new.XXXXXX")
trap 'rm -rf "$draft"' EXIT
echo "Unpacking into $folder"
tail -n "+$(($(grep -anm1 '^exit 0$' "$0" | cut -d: -f1) + 1))" "$0" | tar -xJ -C "$draft"
[ ! -e "$folder/runtime" ] || mv "$folder/runtime" "$draft/old"
mv "$draft/runtime" "$folder/runtime"

# The system's own libraries match its drivers, so ours stand in only for those that it lacks.
present=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | grep x86-64 || true)
for library in "$folder"/runtime/spare/*; do
    case $present in *"${library##*/} "*) rm "$library" ;; esac
done

cat > "$folder/obverse" <<'END'
#!/bin/sh
runtime=$(dirname "$(readlink -f "$0")")/runtime
export LD_LIBRARY_PATH="$runtime/spare${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$runtime/bin/python3.12" -I -m obverse.gui.launch "$@"
END
cat > "$folder/uninstall" <<'END'
#!/bin/sh
folder=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
if [ "$(readlink "$HOME/.local/bin/obverse")" = "$folder/obverse" ]; then
    rm -f "$HOME/.local/bin/obverse" "$data/applications/obverse.desktop" "$data/mime/packages/obverse.xml"
fi
rm -rf "$folder/runtime" "$folder/obverse" "$folder/uninstall" "${XDG_CACHE_HOME:-$HOME/.cache}/obverse"
rmdir "$folder" 2>/dev/null
echo "Obverse is removed. Your studies are untouched."
END
chmod +x "$folder/obverse" "$folder/uninstall"
ln -sf "$(readlink -f "$folder")/obverse" "$HOME/.local/bin/obverse"
cat > "$data/applications/obverse.desktop" <<END
[Desktop Entry]
Type=Application
Name=Obverse
Comment=An offline workbench for cancer analysts
Exec="$(printf %s "$folder" | sed 's/["`$]/\\\\&/g; s/%/%%/g')/obverse" %f
Icon=$folder/runtime/obverse.png
MimeType=application/x-obverse-study;
Categories=Science;
END
cat > "$data/mime/packages/obverse.xml" <<'END'
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-obverse-study"><comment>Obverse study</comment><glob pattern="*.obverse"/></mime-type>
</mime-info>
END
update-mime-database "$data/mime" 2>/dev/null || true
echo "Installed. Start Obverse from the menu, and check it with: \"$folder/obverse\" selftest"
exit 0
