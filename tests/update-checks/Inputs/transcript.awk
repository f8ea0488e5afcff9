# Turns the `console` blocks of a page into a shell script that prints them again, with each command's real output.
/^```/ { inside = ($0 == "```console"); next }
!inside { next }
/^\$ / || in_document {
    command = command (in_document ? $0 : substr($0, 3)) "\n"
    shown = shown $0 "\n"
    in_document = in_document ? $0 != "END" : /<<'END'$/
    if (!in_document) {
        printf "cat <<'SHOWN'\n%sSHOWN\n%s", shown, command
        command = shown = ""
    }
}
