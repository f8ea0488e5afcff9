//! `regallocfast` reports a shortage for just those inline asm statements that trying every assignment cannot satisfy.

use std::fs;

use fastrand::Rng;

use crate::generator::Form;
use crate::sample;

/// Classes that overlap without nesting, as sets of `REGISTERS`.
const CLASSES: [(&str, u8); 6] = [
    ("gr32_abcd", 0b001111),
    ("gr32_ad", 0b001001),
    ("gr32_dc", 0b001100),
    ("gr32_cb", 0b000110),
    ("gr32_bsi", 0b010010),
    ("gr32_sidi", 0b110000),
];
const REGISTERS: [&str; 6] = ["eax", "ebx", "ecx", "edx", "esi", "edi"];
/// How many errors rac prints for one file.
const MOST_ERRORS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Output,
    Tied,
    Early,
}

struct Statement {
    /// Each with its index in `CLASSES`.
    operands: Vec<(Role, usize)>,
    clobbered: Option<usize>,
}

impl Statement {
    fn new(dice: &mut Rng) -> Statement {
        let roles = [Role::Input, Role::Input, Role::Output, Role::Output, Role::Tied, Role::Early];
        let operands = (0..dice.usize(2..8)).map(|_| (roles[dice.usize(..6)], dice.usize(..CLASSES.len()))).collect();
        Statement { operands, clobbered: dice.bool().then(|| dice.usize(..REGISTERS.len())) }
    }

    /// Whether the operands from `first` on fit beside the registers that are taken before and after the statement.
    fn fits(&self, first: usize, before: u8, after: u8) -> bool {
        let Some(&(role, class)) = self.operands.get(first) else { return true };
        let free = CLASSES[class].1 & !self.clobbered.map_or(0, |register| 1 << register);
        (0..REGISTERS.len()).map(|register| 1 << register).filter(|bit| free & bit != 0).any(|bit| {
            let (read, written) =
                (if role == Role::Output { 0 } else { bit }, if role == Role::Input { 0 } else { bit });
            before & read == 0 && after & written == 0 && self.fits(first + 1, before | read, after | written)
        })
    }

    /// Each input is loaded before the statement, and each operand is stored after it.
    fn function(&self, name: usize) -> String {
        let (mut above, mut outputs, mut inputs, mut below) = <(String, String, String, String)>::default();
        let mut group = 0;
        for (reg, &(role, class)) in self.operands.iter().enumerate() {
            let (address, class) = (format!("$rsp, 1, $noreg, {}, $noreg", 4 * reg), CLASSES[class].0);
            match role {
                Role::Input => inputs += &format!(", 9, %{reg}"),
                Role::Tied => {
                    inputs += &format!(", {}, %{reg}(tied-def {})", 1_u32 << 31 | group << 16 | 9, 3 + 2 * group)
                }
                Role::Output | Role::Early => {}
            }
            if role != Role::Input {
                outputs += &format!(
                    ", {} %{reg}:{class}",
                    if role == Role::Early { "11, def early-clobber" } else { "10, def" }
                );
                group += 1;
            }
            if matches!(role, Role::Input | Role::Tied) {
                above += &format!("    %{reg}:{class} = MOV32rm {address}\n");
            }
            below += &format!("    MOV32mr {address}, %{reg}\n");
        }
        let clobber =
            self.clobbered.map(|register| format!(", 12, implicit-def early-clobber ${}", REGISTERS[register]));
        let asm = format!("    INLINEASM &\"\", 1{outputs}{inputs}{}\n", clobber.unwrap_or_default());
        format!("---\nname: f{name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{above}{asm}{below}    RET 0\n...\n")
    }
}

#[test]
fn only_true_shortages_are_reported() {
    sample::for_each("shortages", |sample| {
        if sample.machine.name != "x86" || sample.form == Form::Ssa {
            return;
        }
        let [possible, impossible] = [true, false].map(|fits| {
            let mut dice = Rng::with_seed(sample.seed);
            let statements = std::iter::repeat_with(|| Statement::new(&mut dice));
            // Of those that fit, the crowded ones are the hard ones.
            let wanted = statements.filter(|each| each.fits(0, 0, 0) == fits && (!fits || each.operands.len() > 4));
            let text: String = wanted
                .take(if fits { sample.functions } else { MOST_ERRORS })
                .enumerate()
                .map(|(name, each)| each.function(name))
                .collect();
            let file = sample.new_file();
            fs::write(&file, text).unwrap();
            file
        });
        sample.prove(&possible, &sample.transform(&possible, &["regallocfast"], &[]));
        let output = sample.rac(&["-run-pass=regallocfast"]).arg(&impossible).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(errors.matches("error: inline assembly requires more registers").count(), MOST_ERRORS, "{errors}");
    });
}
