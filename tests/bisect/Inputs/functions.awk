# Prints the functions f0 to f39. Each returns `base` plus its number, but every fourth is the same for any base.
BEGIN {
    for (n = 0; n < 40; n++) {
        print "---\nname: f" n "\nbody: |\n  bb.0:"
        print "    $eax = MOV32ri " (n % 4 ? base + n : 0) "\n    RET 0, $eax\n..."
    }
}
