#!/bin/sh
# Usage: browse.sh BROWSER PAGE SCENE. It plays one scene of scenes.js on the page, in a window of Chromium or Firefox
# of 1280 by 720, and prints what that reports.
set -eu
{
    cat "$2"
    printf '<script type="module">\n'
    cat "$(dirname "$0")/scenes.js"
    printf '</script>\n'
} > played.html
address="file://$PWD/played.html?$3"
rm -rf profile && mkdir profile
case $1 in
*firefox*)
    # Firefox cannot print a document, but it lets the page print, and it exits once it has taken a screenshot.
    echo 'user_pref("browser.dom.window.dump.enabled", true);' > profile/user.js
    HOME=$PWD/profile "$1" --headless --offline --no-remote --profile profile --window-size=1280,720 \
        --screenshot "$PWD/profile/page.png" "$address"
    ;;
*)
    # Chromium cannot use its sandbox as root.
    sandbox=
    [ "$(id -u)" = 0 ] && sandbox=--no-sandbox
    "$1" --headless $sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=profile --window-size=1280,720 --dump-dom "$address"
    ;;
esac | sed '1,/<pre id="report">/d'
