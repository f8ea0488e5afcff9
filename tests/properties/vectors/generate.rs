//! Random generic functions: an entry, a loop of three rounds, and an exit. They load their inputs through their
//! argument, and store most of what they compute behind those.

use std::fmt::Write;

use super::value::{CAPABILITIES, Type};

pub const INPUT_BYTES: usize = 1024;
pub const MEMORY_BYTES: usize = 24 * 1024;

const LENGTHS: [usize; 11] = [2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16];
const WIDTHS: [usize; 9] = [1, 8, 16, 24, 32, 32, 64, 64, 128];

pub fn file(seeds: std::ops::Range<u64>, has_capabilities: bool) -> String {
    let mut text = format!("--- |\n  target datalayout = \"e-p{CAPABILITIES}:128:128:128:64\"\n");
    text.extend(seeds.clone().map(|seed| format!("  define void @f{seed}() {{ ret void }}\n")));
    text += "...\n";
    for seed in seeds {
        let random = fastrand::Rng::with_seed(seed);
        let mut writer =
            Writer { random, text: String::new(), values: Vec::new(), stored: INPUT_BYTES, has_capabilities };
        writer.function();
        write!(text, "---\nname: f{seed}\ntracksRegLiveness: true\nbody: |\n{}...\n", writer.text).unwrap();
    }
    text
}

struct Writer {
    random: fastrand::Rng,
    text: String,
    /// The type of each register, by number. Every one dominates what is written next.
    values: Vec<Type>,
    /// Where the next result goes in memory.
    stored: usize,
    has_capabilities: bool,
}

const POINTER: Type = Type { length: 1, element_bits: 64, is_pointer: true };

impl Writer {
    fn function(&mut self) {
        self.text += "  bb.0:\n    liveins: $x0\n";
        self.define(POINTER, "COPY $x0".to_string());
        self.operations();
        let (zero, one, last) = (self.constant(32, 0), self.constant(32, 1), self.constant(32, 2));
        let types = [(); 3].map(|()| self.vector_type());
        let starts = types.map(|ty| self.operand(ty));
        self.text += "  bb.1:\n";
        let round = self.define(Type::integers(1, 32), format!("G_PHI {zero}, %bb.0, %next, %bb.1"));
        let phis: Vec<_> =
            (0..3).map(|n| self.define(types[n], format!("G_PHI {}, %bb.0, BACK{n}, %bb.1", starts[n]))).collect();
        self.operations();
        for (n, &ty) in types.iter().enumerate() {
            let other = self.operand(ty);
            let back = if ty.is_pointer { other } else { self.define(ty, format!("G_SUB {other}, {}", phis[n])) };
            self.text = self.text.replace(&format!("BACK{n}"), &back);
        }
        writeln!(self.text, "    %next:_(s32) = G_ADD {round}, {one}").unwrap();
        let again = self.define(Type::integers(1, 1), format!("G_ICMP intpred(ule), %next, {last}"));
        write!(self.text, "    G_BRCOND {again}, %bb.1\n  bb.2:\n").unwrap();
        phis.iter().for_each(|phi| self.store(phi));
        self.operations();
        self.text += "    RET_ReallyLR\n";
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn define_all(&mut self, types: &[Type], inst: String) -> String {
        let results: Vec<_> =
            types.iter().enumerate().map(|(n, ty)| format!("%{}:_({ty})", self.values.len() + n)).collect();
        writeln!(self.text, "    {} = {inst}", results.join(", ")).unwrap();
        self.values.extend(types);
        format!("%{}", self.values.len() - 1 - self.random.usize(..types.len()))
    }

    fn define(&mut self, ty: Type, inst: String) -> String {
        self.define_all(&[ty], inst)
    }

    /// `opcode` on operands of the types `sources`.
    fn apply(&mut self, opcode: &str, results: &[Type], sources: &[Type], last: &str) -> String {
        let operands: Vec<_> = sources.iter().map(|&ty| self.operand(ty)).collect();
        self.define_all(results, format!("{opcode} {}{last}", operands.join(", ")))
    }

    fn constant(&mut self, bits: usize, value: usize) -> String {
        self.define(Type::integers(1, bits), format!("G_CONSTANT i{bits} {value}"))
    }

    fn address(&mut self, offset: usize) -> String {
        let offset = self.constant(64, offset);
        self.define(POINTER, format!("G_PTR_ADD %0, {offset}"))
    }

    fn load(&mut self, opcode: &str, ty: Type, stored: Type) -> String {
        let offset = self.random.usize(..=INPUT_BYTES - stored.bits() / 8);
        let address = self.address(offset);
        self.define(ty, format!("{opcode} {address} :: (load ({stored}), align 1)"))
    }

    fn store(&mut self, reg: &str) {
        let (mut reg, mut ty) = (reg.to_string(), self.values[reg[1..].parse::<usize>().unwrap()]);
        if !ty.bits().is_multiple_of(8) {
            ty.element_bits = ty.element_bits.next_multiple_of(8);
            reg = self.define(ty, format!("G_SEXT {reg}"));
        }
        let truncates = ty.length > 1 && ty.element_bits == 32 && self.random.u8(..4) == 0;
        let (stored, address) = (if truncates { Type::integers(ty.length, 16) } else { ty }, self.address(self.stored));
        writeln!(self.text, "    G_STORE {reg}, {address} :: (store ({stored}), align 1)").unwrap();
        self.stored += stored.bits() / 8;
    }

    /// An earlier value, or a new one.
    fn operand(&mut self, ty: Type) -> String {
        let earlier: Vec<_> = (0..self.values.len()).filter(|&reg| self.values[reg] == ty).collect();
        match self.random.choice(earlier).filter(|_| self.random.u8(..5) > 0) {
            Some(reg) => format!("%{reg}"),
            None if ty.bits().is_multiple_of(8) => self.load("G_LOAD", ty, ty),
            None => self.apply("G_TRUNC", &[ty], &[Type::integers(ty.length, ty.element_bits.next_multiple_of(8))], ""),
        }
    }

    fn pointers(&mut self, length: usize) -> Type {
        Type {
            length,
            element_bits: if self.has_capabilities && self.random.bool() { 128 } else { 64 },
            is_pointer: true,
        }
    }

    /// Often that of an earlier value, so that operations feed each other.
    fn vector_type(&mut self) -> Type {
        let earlier: Vec<_> =
            self.values.iter().copied().filter(|ty| (2..=16).contains(&ty.length) && ty.element_bits <= 128).collect();
        let length = self.pick(&LENGTHS);
        match (self.random.u8(..8), self.random.choice(earlier)) {
            (..5, Some(ty)) => ty,
            (7, _) => self.pointers(length),
            _ => Type::integers(length, self.pick(&WIDTHS)),
        }
    }

    fn operations(&mut self) {
        for _ in 0..self.random.usize(3..9) {
            let ty = self.vector_type();
            let integers = Type { is_pointer: false, ..ty };
            let result = match self.random.u8(..8) {
                0 | 1 => self.conversion(ty),
                2 => self.arithmetic(integers),
                3 => self.floating(ty.length),
                4 => self.choice(ty),
                5 => self.grouping(ty),
                6 => self.movement(ty),
                _ => self.reinterpretation(integers),
            };
            if self.random.u8(..8) > 0 {
                self.store(&result);
            }
        }
    }

    fn conversion(&mut self, ty: Type) -> String {
        let (other, pointers) = (Type::integers(ty.length, self.pick(&WIDTHS)), self.pointers(ty.length));
        let extension = self.pick(&["G_SEXT", "G_ZEXT"]);
        match other.element_bits.cmp(&ty.element_bits) {
            _ if ty.is_pointer && self.random.bool() => self.apply("G_PTRTOINT", &[other], &[ty], ""),
            _ if ty.is_pointer => self.apply("G_PTR_ADD", &[ty], &[ty, Type::integers(ty.length, 64)], ""),
            std::cmp::Ordering::Less => self.apply("G_TRUNC", &[other], &[ty], ""),
            std::cmp::Ordering::Equal => self.apply("G_INTTOPTR", &[pointers], &[ty], ""),
            _ if ty.element_bits.is_multiple_of(8) && self.random.u8(..3) == 0 => {
                self.load(&format!("{extension}LOAD"), other, ty)
            }
            _ => self.apply(extension, &[other], &[ty], ""),
        }
    }

    fn arithmetic(&mut self, ty: Type) -> String {
        match self.pick(&["ADD", "SUB", "MUL", "AND", "OR", "XOR", "SMAX", "UMIN", "ROTL", "CTPOP", "UADDO"]) {
            "ROTL" => self.apply("G_ROTL", &[ty], &[ty, Type::integers(ty.length, 8)], ""),
            "CTPOP" => self.apply("G_CTPOP", &[ty], &[ty], ""),
            "UADDO" => self.apply("G_UADDO", &[ty, Type::integers(ty.length, 1)], &[ty, ty], ""),
            name if name != "SUB" && self.random.u8(..3) == 0 => {
                self.apply(&format!("G_VECREDUCE_{name}"), &[ty.with_length(1)], &[ty], "")
            }
            name => self.apply(&format!("G_{name}"), &[ty], &[ty, ty], ""),
        }
    }

    fn floating(&mut self, length: usize) -> String {
        let [single, double] = [32, 64].map(|bits| Type::integers(length, bits));
        let (ty, integers) = (self.pick(&[single, double]), Type::integers(length, self.pick(&WIDTHS)));
        match self.pick(&[
            "G_FADD",
            "G_FMUL",
            "G_FPEXT",
            "G_FPTRUNC",
            "G_SITOFP",
            "G_UITOFP",
            "G_FPTOSI",
            "G_FPTOUI",
            "G_FCMP",
            "",
        ]) {
            "G_FPEXT" => self.apply("G_FPEXT", &[double], &[single], ""),
            "G_FPTRUNC" => self.apply("G_FPTRUNC", &[single], &[double], ""),
            opcode @ ("G_SITOFP" | "G_UITOFP") => self.apply(opcode, &[ty], &[integers], ""),
            opcode @ ("G_FPTOSI" | "G_FPTOUI") => self.apply(opcode, &[integers], &[ty], ""),
            "G_FCMP" => self.apply("G_FCMP floatpred(olt),", &[Type::integers(length, 1)], &[ty, ty], ""),
            "" => self.apply("G_VECREDUCE_SEQ_FADD", &[ty.with_length(1)], &[ty.with_length(1), ty], ""),
            opcode => self.apply(opcode, &[ty], &[ty, ty], ""),
        }
    }

    fn choice(&mut self, ty: Type) -> String {
        let conditions = Type::integers(ty.length, 1);
        match self.random.u8(..8) {
            0 => self.apply("COPY", &[ty], &[ty], ""),
            1 => self.define(ty, "G_IMPLICIT_DEF".to_string()),
            2 | 3 => self.apply("G_ICMP intpred(slt),", &[conditions], &[ty, ty], ""),
            4 => self.apply("G_SELECT", &[ty], &[conditions.with_length(1), ty, ty], ""),
            _ => self.apply("G_SELECT", &[ty], &[conditions, ty, ty], ""),
        }
    }

    fn grouping(&mut self, ty: Type) -> String {
        let count = self.pick(&(2..=ty.length).filter(|&count| ty.length.is_multiple_of(count)).collect::<Vec<_>>());
        let parts = vec![ty.with_length(ty.length / count); count];
        match self.random.u8(..5) {
            0 if !ty.is_pointer && ty.element_bits < 64 => {
                self.apply("G_BUILD_VECTOR_TRUNC", &[ty], &vec![Type::integers(1, 64); ty.length], "")
            }
            ..3 => {
                self.apply(if count == ty.length { "G_BUILD_VECTOR" } else { "G_CONCAT_VECTORS" }, &[ty], &parts, "")
            }
            _ => self.apply("G_UNMERGE_VALUES", &parts, &[ty], ""),
        }
    }

    /// Within a vector of `length`: a constant, or not.
    fn index(&mut self, length: usize) -> String {
        let (known, ty) = (self.random.usize(..length), Type::integers(1, 64));
        if self.random.bool() {
            return self.constant(64, known);
        }
        let (any, length) = (self.operand(ty), self.constant(64, length));
        self.define(ty, format!("G_UREM {any}, {length}"))
    }

    fn movement(&mut self, ty: Type) -> String {
        let (element, index) = (ty.with_length(1), format!(", {}", self.index(ty.length)));
        let inner = ty.with_length(self.random.usize(1..ty.length));
        let start = self.random.usize(..ty.length / inner.length) * inner.length;
        let (kind, offset) =
            if inner.length > 1 && self.random.bool() { ("_SUBVECTOR", start) } else { ("", start * ty.element_bits) };
        match self.random.u8(..7) {
            0 => self.apply("G_EXTRACT_VECTOR_ELT", &[element], &[ty], &index),
            1 | 2 => self.apply("G_INSERT_VECTOR_ELT", &[ty], &[ty, element], &index),
            3 => self.apply(&format!("G_EXTRACT{kind}"), &[inner], &[ty], &format!(", {offset}")),
            4 => self.apply(&format!("G_INSERT{kind}"), &[ty], &[ty, inner], &format!(", {offset}")),
            _ => {
                let (length, disorder) = (self.pick(&LENGTHS), self.pick(&[0, 2, 9]));
                let word = |position: usize| match self.random.u8(..10) {
                    9 => "undef".to_string(),
                    roll if roll < disorder => self.random.usize(..2 * ty.length).to_string(),
                    _ => ((start + position) % (2 * ty.length)).to_string(),
                };
                let mask: Vec<_> = (0..length).map(word).collect();
                self.apply(
                    "G_SHUFFLE_VECTOR",
                    &[ty.with_length(length)],
                    &[ty, ty],
                    &format!(", shufflemask({})", mask.join(", ")),
                )
            }
        }
    }

    fn reinterpretation(&mut self, ty: Type) -> String {
        let lengths = (1..=32).filter(|&length| length != ty.length && ty.bits().is_multiple_of(length));
        let whole_bytes = lengths
            .filter(|length| *length == 1 || (ty.bits() / length).is_multiple_of(8) && ty.bits() / length <= 128);
        let length = self.pick(&whole_bytes.collect::<Vec<_>>());
        let other = Type::integers(length, ty.bits() / length);
        let (to, from) = self.pick(&[(ty, other), (other, ty)]);
        self.apply("G_BITCAST", &[to], &[from], "")
    }
}
