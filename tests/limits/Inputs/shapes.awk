# usage: awk -f shapes.awk SHAPE SIZE. Prints a function for x86-64.
BEGIN {
    size = ARGV[2]
    print "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    %0:gr64 = RDFSBASE64"
    for (i = 1; i <= size && ARGV[1] == "fan"; i++)
        printf "    %%%d:gr64 = COPY %%0\n    WRGSBASE64 %%%d\n", i, i
    for (group = 0; group < 2 && ARGV[1] == "crowds"; group++) {
        for (i = 1; i <= size; i++)
            printf "    %%%d:gr64 = RDGSBASE64\n", group * size + i
        for (i = 1; i <= size; i++)
            printf "    WRGSBASE64 %%%d\n", group * size + i
    }
    for (i = 1; i <= 2 * size && ARGV[1] == "nest"; i++) {
        printf "  bb.%d:\n    WRGSBASE64 %%0\n", i
        if (i > size)
            printf "    TEST64rr %%0, %%0, implicit-def $eflags\n    JCC_1 %%bb.%d, 5, implicit $eflags\n", 2 * size + 1 - i
    }
    printf "  bb.%d:\n    RET 0\n", i
}
