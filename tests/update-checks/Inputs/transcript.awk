# Turns the `console` blocks of a page into a shell script that prints them again, with each command's real output.
# A command goes on in lines that start with `> `, or up to the END of a document.
function flush() {
    if (command != "") printf "cat <<'SHOWN'\n%sSHOWN\n%s", shown, command
    command = shown = ""
}
/^```/ { flush(); inside = ($0 == "```console"); next }
!inside { next }
!in_document && !/^> / { flush() }
/^\$ / || command != "" {
    command = command (in_document ? $0 : substr($0, 3)) "\n"
    shown = shown $0 "\n"
    in_document = in_document ? $0 != "END" : /<<'END'$/
}
