//! Small random changes to an allocated function, of the kinds that a faulty allocator makes.
//!
//! A change may leave the function right. The interpreter tells.

mod names;

use std::borrow::Cow;

use fastrand::Rng;

use names::{like, names, registers, resized};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Kind {
    Move,
    Drop,
    Duplicate,
    Retarget,
    Resize,
    Flag,
}

pub const KINDS: [Kind; 6] = [Kind::Move, Kind::Drop, Kind::Duplicate, Kind::Retarget, Kind::Resize, Kind::Flag];

#[derive(Clone)]
pub struct Mutant<'a> {
    /// From the function's name to its body, both left out.
    pub header: Cow<'a, str>,
    pub lines: Vec<Cow<'a, str>>,
}

/// Parts of opcodes that move more and less, and whether the register shrinks with them.
const SIZES: [(&str, &str, bool); 14] = [
    ("MOV64", "MOV32", true),
    ("MOV32", "MOV16", true),
    ("MOV16", "MOV8", true),
    ("MOVAPS", "MOVSS", false),
    ("ST_FpP80m", "ST_Fp64m", false),
    ("LD_Fp80m", "LD_Fp64m", false),
    ("SI_SPILL_WWM_V", "SI_SPILL_V", false),
    ("WWM_COPY", "COPY", false),
    ("SI_SPILL_V128", "SI_SPILL_V96", true),
    ("SI_SPILL_V96", "SI_SPILL_V64", true),
    ("SI_SPILL_V64", "SI_SPILL_V32", true),
    ("SI_SPILL_S128", "SI_SPILL_S96", true),
    ("SI_SPILL_S64", "SI_SPILL_S32", true),
    ("COPY", "COPY", true),
];

fn is_instruction(line: &str) -> bool {
    let line = line.trim_ascii_start();
    !(["bb.", "successors:", "liveins:", "}"].iter().any(|start| line.starts_with(start)) || line.ends_with('{'))
}

fn is_terminator(line: &str) -> bool {
    let line = line.trim_ascii_start();
    ["J", "RET", "S_BRANCH", "S_CBRANCH", "SI_RETURN"].iter().any(|start| line.starts_with(start))
        || line.contains("_term")
}

fn is_move(line: &str) -> bool {
    line.contains("COPY") || line.contains("%stack.")
}

impl<'a> Mutant<'a> {
    pub fn of(document: &'a str) -> Mutant<'a> {
        let (head, body) = document.split_once("\nbody:").unwrap();
        let header = head.split_once("name:").unwrap().1.split_once('\n').unwrap().1.into();
        let lines = body.lines().skip(1).filter(|line| !matches!(line.trim(), "" | "..."));
        Mutant { header, lines: lines.map(Cow::from).collect() }
    }

    pub fn document(&self, name: &str) -> String {
        format!("---\nname: {name}\n{}\nbody: |\n{}\n...\n", self.header, self.lines.join("\n"))
    }

    /// With these flags, most changes break a rule of the machine verifier, and never reach the comparison of values.
    pub fn drop_liveness_flags(&mut self) {
        for line in &mut self.lines {
            *line = line.replace("killed ", "").replace("dead ", "").into();
        }
    }

    /// There is none if the dice choose a place where the change makes no sense.
    pub fn mutated(&self, dice: &mut Rng, kind: Kind) -> Option<Mutant<'_>> {
        let wants_move = dice.u8(..3) != 0;
        let mut places = std::iter::repeat_with(|| dice.usize(..self.lines.len())).take(20);
        let at = places.find(|&at| is_instruction(&self.lines[at]) && (!wants_move || is_move(&self.lines[at])))?;
        let lines = self.lines.iter().map(|line| Cow::from(&**line)).collect();
        let mut mutant = Mutant { header: Cow::from(&*self.header), lines };
        match kind {
            Kind::Move | Kind::Duplicate => mutant.repeat_nearby(dice, at, kind == Kind::Move)?,
            Kind::Drop => drop(mutant.lines.remove(at)),
            Kind::Retarget => mutant.retarget(dice, at)?,
            Kind::Resize => mutant.resize(dice, at)?,
            Kind::Flag => mutant.change_flag(dice, at)?,
        }
        (mutant.lines != self.lines || mutant.header != self.header).then_some(mutant)
    }

    /// The line of the live-ins of the block that has line `at`, or else where that would go.
    fn live_ins(&self, at: usize) -> Result<usize, usize> {
        let is_head = |line: &Cow<str>| ["bb.", "successors:", "liveins:"].iter().any(|it| line.trim().starts_with(it));
        let last = self.lines[..at].iter().rposition(is_head).unwrap();
        if self.lines[last].contains("liveins:") { Ok(last) } else { Err(last + 1) }
    }

    /// Lists the registers of line `of` as live into the block of line `at`, to please the machine verifier.
    fn declare_live(&mut self, of: usize, at: usize) {
        let Ok(list) = self.live_ins(at) else { return };
        let line = self.lines[of].clone();
        for register in registers(&line).into_iter().map(|range| &line[range]) {
            if !names(&self.lines[list], "$").into_iter().any(|range| &self.lines[list][range] == register) {
                *self.lines[list].to_mut() += &format!(", {register}");
            }
        }
    }

    fn repeat_nearby(&mut self, dice: &mut Rng, at: usize, removes: bool) -> Option<()> {
        let reach = if dice.bool() { 3 } else { 10 };
        let to = (at + dice.usize(..=2 * reach)).checked_sub(reach).filter(|to| (1..self.lines.len()).contains(to))?;
        let is_in_head = ["successors:", "liveins:"].iter().any(|key| self.lines[to].contains(key));
        if is_in_head || is_terminator(&self.lines[to - 1]) || is_terminator(&self.lines[at]) {
            return None;
        }
        self.lines.insert(to, self.lines[at].clone());
        let at = if to <= at { at + 1 } else { at };
        if dice.bool() {
            self.declare_live(to, to.max(at));
        }
        if removes {
            self.lines.remove(at);
        }
        Some(())
    }

    /// Another slot or register, in one operand or in all the lines of a stretch.
    fn retarget(&mut self, dice: &mut Rng, at: usize) -> Option<()> {
        let line = self.lines[at].clone();
        if let Some(slot) = dice.choice(names(&line, "%stack.")).filter(|_| dice.bool()) {
            let entries = self.header.split("- { id: ").filter(|entry| entry.contains("spill-slot"));
            let slots: Vec<_> = entries.map(|entry| format!("%stack.{}", entry.split(',').next().unwrap())).collect();
            let (old, new) = (&line[slot], dice.choice(&slots)?);
            self.lines[at] = line.replace(old, new).into();
            return slots.iter().any(|slot| slot == old).then_some(());
        }
        let chosen = dice.choice(registers(&line))?;
        let (old, new) = (&line[chosen.clone()], like(dice, &line[chosen.clone()])?);
        self.lines[at].to_mut().replace_range(chosen, &new);
        let stretch = if dice.bool() { 0 } else { dice.usize(1..16) };
        for later in self.lines.iter_mut().skip(at + 1).take(stretch) {
            for range in registers(later).into_iter().rev() {
                if &later[range.clone()] == old {
                    later.to_mut().replace_range(range, &new);
                }
            }
        }
        if dice.bool() {
            self.declare_live(at, at);
        }
        Some(())
    }

    /// A move of more or fewer bytes or lanes, or a slot of half the size or alignment.
    fn resize(&mut self, dice: &mut Rng, at: usize) -> Option<()> {
        if dice.u8(..40) == 0 {
            let entry = dice.choice(self.header.match_indices("spill-slot").collect::<Vec<_>>())?.0;
            let range = names(&self.header[entry..], dice.choice(["size: ", "alignment: "])?).into_iter().next()?;
            let range = entry + range.start..entry + range.end;
            let (key, bytes) = self.header[range.clone()].split_once(' ')?;
            let halved = format!("{key} {}", bytes.parse::<usize>().ok()?.div_ceil(2));
            self.header.to_mut().replace_range(range, &halved);
            return Some(());
        }
        let (line, shrinks) = (self.lines[at].split(" :: ").next()?, dice.u8(..3) != 0);
        let fits = |&&(more, less, _): &&(&str, &str, bool)| line.contains(if shrinks { more } else { less });
        let &(more, less, changes_register) = dice.choice(SIZES.iter().filter(fits).collect::<Vec<_>>())?;
        if !is_move(line) || ["ri", "mi", "_NOREX", "_alt"].iter().any(|form| line.contains(form)) {
            return None;
        }
        let mut line = if shrinks { line.replace(more, less) } else { line.replace(less, more) };
        if changes_register {
            for range in registers(&line).into_iter().rev() {
                line.replace_range(range.clone(), &resized(&line[range], shrinks)?);
            }
        }
        let is_copy_of_x86 = line.contains("WWM_COPY") && !line.contains("$vgpr");
        let is_unknown = line.contains("WWM_WWM") || line.contains("WWM_V") && !line.contains("V32");
        self.lines[at] = line.into();
        (!is_copy_of_x86 && !is_unknown).then_some(())
    }

    /// One flag more or less, one live-in less, or one more implicit def of a wider register.
    fn change_flag(&mut self, dice: &mut Rng, at: usize) -> Option<()> {
        let line = self.lines[at].clone();
        let (equals, register) = (line.find(" = ").unwrap_or(0), dice.choice(registers(&line))?);
        let is_def =
            register.start < equals || line[..register.start].rsplit(", ").next()?.split(' ').any(|it| it == "def");
        match dice.u8(..6) {
            0 => {
                let list = self.live_ins(at).ok()?;
                let mut live: Vec<_> = self.lines[list].split_once(": ")?.1.split(", ").collect();
                live.remove(dice.usize(..live.len()));
                self.lines[list] = format!("    liveins: {}", live.join(", ")).into();
            }
            1 => self.lines[at] = line.replacen(dice.choice(["undef ", "early-clobber ", "killed "])?, "", 1).into(),
            2 if is_def && !line.contains("INLINEASM") => {
                let extra = format!(", implicit-def {}", resized(&line[register], false)?);
                let end = line.find(" :: ").unwrap_or(line.len());
                line[equals + 3..end].contains('$').then_some(())?;
                self.lines[at].to_mut().insert_str(end, &extra);
            }
            _ => {
                let flag = if is_def { "dead " } else { dice.choice(["killed ", "killed ", "undef "])? };
                (!line[..register.start].rsplit([',', '=']).next()?.contains(flag)).then_some(())?;
                self.lines[at].to_mut().insert_str(register.start, flag);
            }
        }
        Some(())
    }
}
