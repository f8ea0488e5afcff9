//! Random cases over a tiny alphabet, so that patterns often match and often nearly do.

use fastrand::Rng;

use crate::runner::Case;

pub struct Generator(pub Rng);

/// Makes one sort of case.
pub type Recipe = fn(&mut Generator) -> Case;

/// The cases of a recipe for the first seeds. `FILECHECK_TEST_SEEDS` changes how many.
pub fn cases(recipe: Recipe) -> impl Iterator<Item = Case> {
    let seeds = std::env::var("FILECHECK_TEST_SEEDS").map_or(200, |count| count.parse().unwrap());
    (0..seeds).map(move |seed| recipe(&mut Generator(Rng::with_seed(seed))))
}

impl Generator {
    /// One of the words of `choices`, in which `_` stands for a space and `~` for nothing.
    fn pick(&mut self, choices: &str) -> String {
        let words: Vec<_> = choices.split_whitespace().collect();
        words[self.0.usize(..words.len())].replace('_', " ").replace('~', "")
    }

    /// Joins from one to `most` results of `part`.
    fn several(&mut self, most: usize, part: impl Fn(&mut Self) -> String) -> String {
        (0..self.0.usize(1..=most)).map(|_| part(self)).collect()
    }

    fn flags(&mut self, choices: &str) -> String {
        choices.split_whitespace().filter(|_| self.0.u8(..5) == 0).collect::<Vec<_>>().join(" ")
    }

    fn lines(&mut self, most: usize, words: &str) -> String {
        self.several(most, |this| this.several(6, |this| this.pick(words)) + "\n")
    }

    fn regex(&mut self, depth: u8) -> String {
        self.several(3, |this| {
            let atom = match this.0.u8(..10) {
                0 | 1 if depth > 0 => format!("({})", this.regex(depth - 1)),
                2 | 3 if depth > 0 => {
                    format!("({}|{})", this.regex(depth - 1), this.regex(depth - 1))
                }
                4 => return this.pick("^ $ ab ba"),
                _ => this.pick("a a b b c . [ab] [^a] [[:space:]] [[:alpha:]] A"),
            };
            // LLVM miscounts the anchors in a counted group, and then misses matches.
            let has_anchor = atom.replace("[^", "").contains(['^', '$']);
            atom + &this.pick(if has_anchor { "~ ?" } else { "~ ~ ~ * * + ? {2}() {1,2}() {0,}()" })
        })
    }

    /// One pattern of regexes, with a report of what each part matched.
    pub fn regexes(&mut self) -> Case {
        let pattern = self.several(3, |this| match this.0.u8(..6) {
            0 => this.pick("a b ab"),
            1 => format!("{{{{{}}}}}", this.regex(1)),
            2 => format!("{{{{{}|{}}}}}", this.regex(0), this.regex(0)),
            _ => format!("[[V{}:{}]]", this.0.u8(..), this.regex(2)),
        });
        let flags = "-v --dump-input=never ".to_owned() + &self.flags("--ignore-case --match-full-lines");
        Case::new(&flags, format!("CHECK: {pattern}\n"), self.lines(3, "a a b b ab c B _"))
    }

    /// Neighbouring captures that could divide their text in many ways.
    pub fn rival_captures(&mut self) -> Case {
        let atom = |this: &mut Self| {
            this.pick("a b . (ab) (a|ab) (b|ba|abb) (a*b?) (a?(ab)?)") + &this.pick("~ ~ * + ? {2} {1,3} {0,2} {2,}")
        };
        let [first, second] = [(); 2].map(|()| self.several(2, atom));
        let checks = format!("CHECK: [[A:{first}]][[B:{second}]][[C:.*]]\n");
        Case::new("-v --dump-input=never", checks, self.lines(2, "a b ab abb ba"))
    }

    pub fn back_references(&mut self) -> Case {
        let part = |this: &mut Self| this.pick("a b {{.*}} {{b?}} [[X]] [[X]] [[Y:.+]] [[Y]] [[X:b*]]");
        let first = self.pick(".* .+ a+ [ab]* a|ab .. a*b?");
        let pattern = format!("[[X:{first}]]{}[[X]]", self.several(3, part));
        Case::new("-v --dump-input=never -DY=b", format!("CHECK: {pattern}\n"), self.lines(3, "a b ab aa c"))
    }

    /// Directives of every kind, under most flags.
    pub fn directives(&mut self) -> Case {
        let checks = self.several(7, |this| {
            let suffix = this.pick("~ ~ ~ -NEXT -SAME -NOT -NOT -DAG -DAG -DAG -LABEL -COUNT-2 -EMPTY {LITERAL}");
            let parts = match suffix.as_str() {
                "-EMPTY" => "~",
                "-LABEL" => "a b c: {{[ab]}}",
                _ => "a a b b c 1 _ {{.*}} {{[ab]+}} {{^}} {{$}} [[S:[a-c]]] [[S]] [[$G:.]] [[$G]] [[#N:]] [[#N+1]]",
            };
            let prefix = this.pick("CHECK CHECK CHECK CHECK ;_CHECK COM:_CHECK XCHECK");
            format!("{prefix}{suffix}: {}\n", this.several(2, |this| this.pick(parts)))
        });
        let flags = self.flags(
            "-v -vv --color --dump-input=always --dump-input=never --dump-input-context=0 \
             --dump-input-filter=annotation --dump-input-filter=annotation-full --strict-whitespace \
             --match-full-lines --enable-var-scope --implicit-check-not=cc -DS=a -D#N=1 -D$G=b \
             --allow-deprecated-dag-overlap",
        );
        let input = self.lines(12, "a a b b c c: 1 2 _ __ ~ ~ ^").replace('^', "\t");
        Case::new(&flags, format!("CHECK: {{{{^}}}}\n{checks}"), input)
    }

    /// Long DAG groups of few distinct patterns, which contend for the same text.
    pub fn dag_groups(&mut self) -> Case {
        let pattern = |this: &mut Self| this.pick("a a b ab ba aba {{a+}} {{.b}} {{b*}} {{a.*b}} {{^a}} [[S]][[S:.]]");
        let checks = self.several(14, |this| format!("CHECK-DAG: {}\n", pattern(this)));
        Case::new("-v -DS=a --dump-input=always", checks, self.lines(12, "a b ab ba aab"))
    }

    fn expression(&mut self, depth: u8) -> String {
        match self.0.u8(..if depth == 0 { 1 } else { 4 }) {
            0 => self.pick("U D X X 3 -7 0 0x1F 010 @LINE 18446744073709551615 UNSET"),
            1 => format!("({})", self.expression(depth - 1)),
            2 => self.expression(depth - 1) + &self.pick("+ - _+_") + &self.expression(0),
            _ => {
                let function = self.pick("add sub mul div max min");
                format!("{function}({}, {})", self.expression(depth - 1), self.expression(depth - 1))
            }
        }
    }

    pub fn numbers(&mut self) -> Case {
        let formats = "%u, %d, %d, %x, %X, %#x, %.3d, %#.4X,";
        let (capture, format) = (self.pick(formats), self.pick(formats));
        let checks = format!("CHECK: [[#{capture}X:]]\nCHECK: [[#{format}{}]]\n", self.expression(2));
        let input = self.lines(4, "1 -12 007 0x1f 0x00AB ff _ _ 99999999999999999999");
        Case::new("-v --dump-input=never -D#U=5 -D#%d,D=-3", checks, input)
    }

    /// Patterns that are mostly malformed.
    pub fn faulty_patterns(&mut self) -> Case {
        let (open, close, parts) = match self.0.u8(..4) {
            0 => ("{{", "}}", r"a ( ) | * + ? {1 {2, } , ^ $ \ \1 [ ] . 300"),
            1 => ("{{[", "]}}", "a z - ^ ] [ [:alpha:] [: :] [. .] [= =] space"),
            2 => ("[[#", "]]", "U V : , % x # .2 == ( ) + - 1 0x add( @LINE _ $"),
            _ => ("[[", "]]", r"S U : @LINE + 1 _ $ [ ] \ a ("),
        };
        let checks = format!("CHECK: {open}{}{close}\n", self.several(5, |this| this.pick(parts)));
        Case::new("-v --dump-input=never -DS=a -D#U=1", checks, "a-z 1 [x]\n")
    }

    /// Lines that are nearly directives.
    pub fn faulty_headings(&mut self) -> Case {
        let parts = "A A AB A-B - - ^ NOT NEXT DAG COUNT- 2 0 : : :_a {LITERAL} { COM RUN: _ x";
        let checks = format!("A: a\n{}", self.lines(3, parts).replace('^', "_"));
        Case::new("-vv --check-prefixes=A,AB,A-B --allow-unused-prefixes --implicit-check-not=z", checks, "a\na a\n")
    }
}

pub const RECIPES: [Recipe; 8] = [
    Generator::rival_captures,
    Generator::regexes,
    Generator::back_references,
    Generator::directives,
    Generator::dag_groups,
    Generator::numbers,
    Generator::faulty_patterns,
    Generator::faulty_headings,
];
