//! Every form of every opcode against `llvm-mc`: what it assembles from our text, in either syntax, must be the
//! instruction that we encode. Without `llvm-mc-22` on the `PATH` only the encoding itself is tried.

use std::io::Write;
use std::process::Command;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, OpKind};
use rustc_hash::FxHashSet;

use super::lower::{checked, shorten};
use super::object::Encoder;
use super::statement::{Argument, Arguments, Instruction, Label, Writer};
use super::text::{self, Printer};
use super::x86;
use crate::target::{Encoding, Opcode, PhysReg, Props, Role, Subtarget, Syntax, Triple};

/// An instruction with random operands, as text in both syntaxes and as bytes.
struct Sample {
    name: &'static str,
    texts: [String; 2],
    probe: &'static [u8],
    bytes: Result<Vec<u8>, String>,
    /// With its sources exchanged, as an assembler may do.
    commuted: Option<Vec<u8>>,
}

struct Generator {
    target: Subtarget,
    random: fastrand::Rng,
}

impl Generator {
    fn new() -> Generator {
        let target = Subtarget::new(Triple::parse("x86_64").expect("a triple"), "", "", &[]);
        Generator { target, random: fastrand::Rng::with_seed(6) }
    }

    /// A member of the operand's class that is not `taken`, and that can stand beside any other.
    fn register(&mut self, opcode: Opcode, index: usize, taken: &[Argument]) -> PhysReg {
        let class = self.target.operand_class(&self.target.desc(opcode).operands()[index]).expect("a register");
        let is_usable = |reg: &&PhysReg| {
            let name = self.target.reg_name(**reg);
            let number = name.trim_matches(char::is_alphabetic).parse().unwrap_or(0);
            let is_free = taken.iter().filter_map(Argument::register).all(|other| !self.target.overlap(other, **reg));
            is_free
                && !name.ends_with('h')
                && !["rip", "rsp", "k0", "cs"].contains(&name)
                && (number < 16 || name.contains("mm"))
        };
        let members = self.target.members(class);
        let usable: Vec<_> = members.iter().filter(is_usable).collect();
        *self.random.choice(usable).unwrap_or(&members[0])
    }

    fn address(&mut self, opcode: Opcode, start: usize, arguments: &mut Arguments) {
        let base = self.register(opcode, start, arguments);
        let index = self.register(opcode, start + 2, arguments);
        let name = self.target.opcode_name(opcode);
        let needs_index =
            self.target.reg_name(index).contains("mm") || name.contains("TILE") || name.starts_with("BND");
        let (base, index) = match self.random.u8(..4) {
            0 if !needs_index => (Some(base), None),
            1 if !needs_index => (self.target.reg("rip"), None),
            2 => (None, Some(index)),
            _ => (Some(base), Some(index)),
        };
        let scale = if index.is_some() { 1 << self.random.u8(..4) } else { 1 };
        let displacement = self.random.choice([0, 8, -64, 128, 4096, -70_000]).expect("there are some");
        let segment = self
            .target
            .reg("fs")
            .filter(|_| self.random.u8(..8) == 0 && !name.contains("LEA") && !name.ends_with("_NT"));
        let [scale, displacement] = [scale, displacement].map(|number: i64| Argument::Value(number.into()));
        arguments.extend([
            Argument::Register(base),
            scale,
            Argument::Register(index),
            displacement,
            Argument::Register(segment),
        ]);
    }

    /// `choice` is its condition, rounding mode or predicate.
    fn arguments(&mut self, opcode: Opcode, encoding: Encoding, choice: i64) -> Arguments {
        let mut arguments = Arguments::new();
        while let Some(operand) = encoding.operands().get(arguments.len()) {
            let index = arguments.len();
            let argument = match operand.role() {
                Role::Address => {
                    self.address(opcode, index, &mut arguments);
                    continue;
                }
                Role::Register => Argument::Register(Some(self.register(opcode, index, &arguments))),
                Role::Implied => {
                    arguments[self.target.desc(opcode).operands()[index].tied_to().expect("a tie")].clone()
                }
                Role::Fixed => Argument::Register((operand.value != 0).then_some(PhysReg(operand.value))),
                Role::Selector | Role::Predicate => Argument::Value(choice.into()),
                Role::Immediate => Argument::Value(self.random.i64(4..16).into()),
                Role::Target => Argument::Value(Label::named("target").into()),
            };
            arguments.push(argument);
        }
        arguments
    }
}

/// Its text in both syntaxes, and its bytes.
fn sample(instruction: &Instruction, encoder: &mut Encoder) -> ([String; 2], Result<Vec<u8>, String>) {
    let texts = [Syntax::Att, Syntax::Intel].map(|syntax| {
        let mut printer = Printer::new(syntax, false);
        printer.instruction(instruction).expect("any instruction can be printed");
        String::from_utf8(text::join([printer.finish()].into_iter(), Syntax::Att).concat()).expect("it is text")
    });
    let mut bytes = Vec::new();
    (texts, encoder.encode(instruction, &mut bytes).map(drop).map(|()| bytes).map_err(|error| error.message))
}

fn samples() -> Vec<Sample> {
    let mut generator = Generator::new();
    let target = generator.target;
    let (mut encoder, mut samples) = (Encoder::new(), Vec::new());
    for opcode in (0..x86().opcode_names().count() as u16).map(Opcode) {
        let (Some(encoding), name) = (Encoding::of(opcode), x86().opcode_name(opcode)) else { continue };
        let chooses =
            encoding.operands().iter().any(|operand| matches!(operand.role(), Role::Selector | Role::Predicate));
        for choice in 0..if chooses { 33 } else { 1 } {
            let mut arguments = generator.arguments(opcode, encoding, choice);
            let Ok(instruction) = checked(opcode, &arguments) else { continue };
            let (probe, (texts, bytes)) = (instruction.form.probe(), sample(&instruction, &mut encoder));
            let mut commuted = None;
            if target.desc(opcode).is(Props::COMMUTABLE) && arguments.len() > 2 {
                arguments.swap(1, 2);
                commuted = checked(opcode, &arguments).ok().and_then(|other| sample(&other, &mut encoder).1.ok());
            }
            samples.push(Sample { name, texts, probe, bytes, commuted });
        }
    }
    samples
}

/// The bytes of each text, with zeros for a fixup. They are empty where `llvm-mc` refuses the text.
fn assembled(texts: impl Iterator<Item = String>, syntax: Syntax) -> Option<Vec<Vec<u8>>> {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(texts.map(|text| text + ".byte 1\n").collect::<String>().as_bytes()).expect("it is writable");
    let dialect = if syntax == Syntax::Att { "-x86-asm-syntax=att" } else { "-x86-asm-syntax=intel" };
    let output = Command::new("llvm-mc-22")
        .args(["-triple=x86_64", "-show-encoding", dialect])
        .arg(file.path())
        .output()
        .ok()?;
    let bytes_in = |text: &str| {
        let lists = text.split("encoding: [").skip(1).flat_map(|rest| rest[..rest.find(']').unwrap_or(0)].split(','));
        lists
            .map(|byte| byte.strip_prefix("0x").map_or(0, |digits| u8::from_str_radix(digits, 16).expect("hex")))
            .collect()
    };
    Some(String::from_utf8_lossy(&output.stdout).split(".byte\t1\n").map(bytes_in).collect())
}

/// What the bytes do, whichever of its encodings they are.
fn meaning(bytes: &[u8]) -> String {
    let (mut text, mut formatter) = (String::new(), IntelFormatter::new());
    formatter.options_mut().set_show_branch_size(false);
    formatter.options_mut().set_rip_relative_addresses(true);
    for mut instruction in Decoder::new(64, bytes, DecoderOptions::NONE) {
        if instruction.op0_kind() == OpKind::NearBranch64 {
            instruction.set_near_branch64(0);
        }
        formatter.format(&instruction, &mut text);
    }
    text.replace("addr32 ", "")
}

/// iced-x86 predates APX and AVX10.2, and rac does not trust it with 3DNow!.
fn is_known_to_iced(probe: &[u8]) -> bool {
    let decoded = Decoder::new(64, probe, DecoderOptions::NONE).decode();
    !decoded.is_invalid() && decoded.len() == probe.len() && !probe.starts_with(&[0x0f, 0x0f])
}

#[test]
fn every_form_agrees_with_llvm_mc() {
    let samples = samples();
    let unmapped = samples.iter().filter(|sample| is_known_to_iced(sample.probe));
    let mut faults: Vec<_> = unmapped.filter_map(|sample| sample.bytes.clone().err()).collect();
    for syntax in [Syntax::Att, Syntax::Intel] {
        let texts = samples.iter().map(|sample| sample.texts[syntax as usize].clone());
        let Some(assembled) = assembled(texts, syntax) else { break };
        assert_eq!(assembled.len(), samples.len() + 1);
        for (sample, theirs) in samples.iter().zip(assembled) {
            let agrees = |ours: &Vec<u8>| *ours == theirs || meaning(ours) == meaning(&theirs);
            let is_same = sample.bytes.as_ref().ok().is_none_or(agrees) || sample.commuted.as_ref().is_some_and(agrees);
            // The assembler may exchange the registers of an exchange.
            let is_exchange = sample.name.starts_with("XCHG") && sample.name.ends_with('r');
            if theirs.is_empty() || !is_same && !is_exchange {
                let text = sample.texts[syntax as usize].trim();
                faults.push(format!(
                    "{}: '{text}' is {theirs:02x?} to llvm-mc, and {:02x?} to us",
                    sample.name, sample.bytes
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let encoded: FxHashSet<_> =
        samples.iter().filter(|sample| sample.bytes.is_ok()).map(|sample| sample.name).collect();
    let wanted =
        ["ADD8rr", "REP_MOVSQ_64", "PSHUFBrm", "VFMADD231PSYm", "VPGATHERDDZrm", "VADDPSZrrbkz", "VP2INTERSECTDZrr"];
    assert!(
        wanted.iter().all(|name| encoded.contains(name)) && encoded.len() > 16_000,
        "only {} opcodes",
        encoded.len()
    );
}

#[test]
fn a_shorter_opcode_means_the_same() {
    let (mut generator, mut encoder, mut count) = (Generator::new(), Encoder::new(), 0);
    let opcodes = (0..x86().opcode_names().count() as u16).map(Opcode);
    for (opcode, encoding) in opcodes.filter_map(|opcode| Some((opcode, Encoding::of(opcode)?))) {
        let name = x86().opcode_name(opcode);
        let ends_in_immediate = encoding.operands().last().is_some_and(|last| last.role() == Role::Immediate);
        for immediate in [1, -128, 127, 128].into_iter().filter(|_| ends_in_immediate && !name.starts_with('V')) {
            let mut arguments = generator.arguments(opcode, encoding, 0);
            *arguments.last_mut().expect("it has one") = Argument::Value(immediate.into());
            let mut bytes_of = |opcode, arguments: &Arguments| {
                sample(&checked(opcode, arguments).map_err(|error| error.message)?, &mut encoder).1
            };
            let Ok(long) = bytes_of(opcode, &arguments) else { continue };
            let shorter = shorten(&generator.target, opcode, &mut arguments);
            let short = bytes_of(shorter, &arguments).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(
                short.len() <= long.len() && meaning(&short) == meaning(&long),
                "{name}: {short:02x?} for {long:02x?}"
            );
            count += usize::from(short.len() < long.len());
        }
    }
    assert!(count > 200, "only {count} became shorter");
}
