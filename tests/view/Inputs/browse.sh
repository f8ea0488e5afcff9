#!/bin/sh
# Usage: browse.sh CHROMIUM PAGE SCENE. It plays one scene of scenes.js on the page, and prints what that reports.
set -eu
{
    cat "$2"
    printf '<script type="module">\n'
    cat "$(dirname "$0")/scenes.js"
    printf '</script>\n'
} > played.html
# Chromium cannot use its sandbox as root.
sandbox=
[ "$(id -u)" = 0 ] && sandbox=--no-sandbox
"$1" --headless $sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir=profile --window-size=1400,800 \
    --dump-dom "file://$PWD/played.html?$3" |
    sed '1,/<pre id="report">/d'
