//! What two operations must read to compute the same.

use super::cells::{ANY_WIDTH, Span};
use super::forms::{self, has_opcode};
use super::history::{Source, Value};
use super::program::{Input, Kind, Load, Op};
use super::rules::{Claim, Rules, Way};
use super::verdict::Side;
use crate::mir::{MemOperand, Reg, RegFlags, RegOperand};
use crate::target::{Meaning, Props, SubIdx, Sum};

/// The solver numbers them in a byte.
const MOST_WAYS: usize = u8::MAX as usize;

impl Rules<'_> {
    /// Whether they run at such places that equal inputs give equal results.
    pub fn are_in_step(old: &Op, new: &Op) -> bool {
        match (old.kind, new.kind) {
            (Kind::Effect, Kind::Effect) => (old.node, old.epoch) == (new.node, new.epoch),
            (Kind::Effect, _) | (_, Kind::Effect) => false,
            (Kind::Pinned, _) => (old.node, old.epoch) == (new.node, new.epoch),
            (Kind::Mobile, _) | (_, Kind::Mobile) => true,
            (Kind::Local, _) => old.node == new.node,
        }
    }

    pub fn have_same_opcode(&self, old: &Op, new: &Op) -> bool {
        match (old.load, new.load) {
            (None, None) => {
                has_opcode(&self.programs[1], new, old.opcode) || has_opcode(&self.programs[0], old, new.opcode)
            }
            (old, new) => old.is_some() && new.is_some(),
        }
    }

    /// Operations of different opcodes that are compared as sums. Only the low bits of their first results agree.
    pub fn as_sums(&self, old: &Op, new: &Op) -> Option<[Sum; 2]> {
        (!self.have_same_opcode(old, new)).then_some(())?;
        Some([forms::sum(&self.programs[0], old)?, forms::sum(&self.programs[1], new)?])
    }

    /// Adds the claims of the way with this number to line up the inputs of two operations.
    pub fn match_ops(&self, old: &Op, new: &Op, way: usize, claims: &mut Vec<Claim>) -> Way {
        let [before, after] = self.programs;
        let fits = if let Some(sums) = self.as_sums(old, new) {
            if way >= sums[0].terms.len() {
                return Way::Exhausted;
            }
            self.match_sums([old, new], &sums, way, claims)
        } else if way == 0 {
            self.have_same_opcode(old, new)
                && self.may_load_as(old, new)
                && self.match_all(before.inputs(old), new, claims)
                && self.match_implicit(old, new, claims)
        } else {
            let Some(form) = forms::form(before, old, way) else { return self.match_merged(old, new, way, claims) };
            new.load.is_none()
                && (has_opcode(after, new, form.opcode) || form.opcode == old.opcode && self.have_same_opcode(old, new))
                && self.match_all(&form.inputs, new, claims)
                && self.match_implicit(old, new, claims)
        };
        if fits { Way::Fits } else { Way::Unfit }
    }

    /// AFTER's load must not trap where BEFORE's does not.
    pub fn may_load_as(&self, old: &Op, new: &Op) -> bool {
        let Some((first, second)): Option<(Load, Load)> = old.load.zip(new.load) else { return true };
        let known = self.programs[0].function.mem_operands(old.inst).iter().map(MemOperand::alignment).min();
        let target = &self.programs[0].function.target;
        let converts = || target.converts(old.opcode) || target.converts(new.opcode);
        second.bits <= first.bits
            && (old.opcode == new.opcode || !target.is_masked(old.opcode) || target.is_masked(new.opcode))
            && second.alignment <= first.alignment.max(known.unwrap_or(1))
            && (first.bits == second.bits || old.kind != Kind::Effect && !converts())
    }

    fn match_sums(
        &self,
        [old, new]: [&Op; 2],
        [first, second]: &[Sum; 2],
        turn: usize,
        claims: &mut Vec<Claim>,
    ) -> bool {
        let bits = first.bits.min(second.bits);
        let agree = |a: i64, b: i64| (a ^ b) << (64 - bits) == 0;
        let (old_inputs, new_inputs) = (self.programs[0].inputs(old), self.programs[1].inputs(new));
        let mut terms = first.terms.iter().cycle().skip(turn).zip(&second.terms);
        first.terms.len() == second.terms.len()
            && agree(first.addend, second.addend)
            && terms.all(|(a, b)| agree(a.1, b.1) && self.match_input(&old_inputs[a.0], &new_inputs[b.0], bits, claims))
    }

    pub fn match_all(&self, old: &[Input], new: &Op, claims: &mut Vec<Claim>) -> bool {
        let ([before, after], inputs) = (self.programs, self.programs[1].inputs(new));
        let target = &after.function.target;
        let holds_immediates =
            || matches!(target.meaning(&after.function.view(new.inst)), Some(Meaning::WithImmediate(_)));
        old.len() == inputs.len()
            && old.iter().zip(inputs).all(|(old, new)| match (*old, new.as_imm()) {
                (Input::Register { at, .. }, Some(value)) if !old.is_def() && holds_immediates() => {
                    let mut constant = Source::Known(Value::Constant(value));
                    for Span { cell, start, len } in before.spans(old) {
                        claims.push(Claim {
                            sources: [Source::Cell { cell, start, at }, constant],
                            len,
                            operand: None,
                        });
                        constant = constant.skip(len);
                    }
                    true
                }
                _ => self.match_input(old, new, ANY_WIDTH, claims),
            })
    }

    /// What an operation depends on without naming it. What lies below the stack pointer may be overwritten at any
    /// time, so an access must find the same one; and an effect must run in the same lanes.
    fn match_unnamed(&self, old: &Op, new: &Op, claims: &mut Vec<Claim>) {
        let (before, function) = (&self.programs[0], self.programs[0].function);
        let mut claim = |span: Span| {
            claims.push(Claim { sources: [old, new].map(|op| Source::of(span, op.at)), len: span.len, operand: None });
        };
        if let Some(span) = self.stack_pointer
            && old.kind != Kind::Mobile
            && (function.may_load(old.inst) || function.may_store(old.inst))
        {
            claim(span);
        }
        let is_masked = before.has_lanes && old.kind == Kind::Effect && !function.desc(old.inst).is(Props::TERMINATOR);
        if let Some(mask) = is_masked.then(|| function.target.wave_mask()).flatten() {
            for piece in function.target.pieces(mask) {
                claim(Span::of(piece));
            }
        }
    }

    /// A physical register of BEFORE as `new` reads it. Later passes take one that is not listed for unread.
    fn as_listed(&self, mut operand: RegOperand, new: &Op) -> RegOperand {
        let (function, Reg::Phys(reg)) = (self.programs[1].function, operand.reg) else { return operand };
        let covers = |other: &RegOperand| {
            other.is_use()
                && !other.is_undef()
                && other.reg.phys().is_some_and(|other| function.target.covers(other, reg))
        };
        if !function.regs(new.inst).any(covers) && !function.reserved.contains(reg) {
            operand.flags |= RegFlags::UNDEF;
        }
        operand
    }

    /// A physical register is read where it is. A virtual one has the same rank among the implicit uses of AFTER.
    fn match_implicit(&self, old: &Op, new: &Op, claims: &mut Vec<Claim>) -> bool {
        let [before, after] = self.programs;
        self.match_unnamed(old, new, claims);
        let mut counterparts = after.implicit(new, false).peekable();
        before.implicit(old, false).all(|&operand| {
            let merged = self.merged_part(&operand, counterparts.peek().copied(), new);
            let counterpart = merged.or_else(|| counterparts.next().copied());
            let Some(counterpart) =
                (if operand.reg.virt().is_some() { counterpart } else { Some(self.as_listed(operand, new)) })
            else {
                return false;
            };
            let input = |operand: RegOperand, op: &Op| Input::Register { operand, width: ANY_WIDTH, at: op.at };
            // The form without a tie may be free to move where the tied one was not.
            self.is_ignored(Side::Before, old, &operand)
                || self.is_ignored(Side::After, new, &operand)
                || self.match_input(&input(operand, old), &input(counterpart, new), ANY_WIDTH, claims)
        })
    }

    /// llc drops an implicit use of a subregister when it adds one that kills the whole register. This is the part
    /// of that register which `operand` names, if `next`, the use with its rank, is not such a part itself.
    fn merged_part(&self, operand: &RegOperand, next: Option<&RegOperand>, new: &Op) -> Option<RegOperand> {
        let (before, after) = (self.programs[0].function, &self.programs[1]);
        let (target, class) = (&before.target, before.class_of(operand.reg.virt().filter(|_| operand.sub.is_some())?)?);
        target.matching_superreg(next?.reg.phys()?, operand.sub, class).is_none().then_some(())?;
        let killed = after.implicit(new, false).filter(|whole| whole.is(RegFlags::KILL));
        let whole = killed.filter_map(|whole| whole.reg.phys()).find(|&whole| target.class_contains(class, whole))?;
        Some(RegOperand::new(target.subreg(whole, operand.sub)?, SubIdx::NONE, RegFlags::IMPLICIT))
    }

    /// Once the coalescer has made a register part of a wider one, neither side says which part that is. So the ways
    /// after the last form try, for each implicit use of a virtual register, each part of what AFTER kills.
    fn match_merged(&self, old: &Op, new: &Op, way: usize, claims: &mut Vec<Claim>) -> Way {
        let [before, after] = self.programs;
        let (target, uses) = (&after.function.target, || before.implicit(old, false));
        if way >= MOST_WAYS || uses().all(|operand| operand.reg.virt().is_none()) || !self.have_same_opcode(old, new) {
            return Way::Exhausted;
        }
        let mut guess = (1..way).filter(|&earlier| forms::form(before, old, earlier).is_none()).count();
        let input = |operand: RegOperand, op: &Op| Input::Register { operand, width: ANY_WIDTH, at: op.at };
        let bits = |spans: &[Span]| spans.iter().map(|span| span.len).sum::<u32>();
        let mut fits = self.may_load_as(old, new) && self.match_all(before.inputs(old), new, claims);
        self.match_unnamed(old, new, claims);
        for &operand in uses().filter(|operand| !self.is_ignored(Side::Before, old, operand)) {
            let mut places = vec![self.as_listed(operand, new)];
            if operand.reg.virt().is_some() {
                let wanted = bits(&before.spans(&input(operand, old)));
                let killed = after.implicit(new, false).filter(|whole| whole.is(RegFlags::KILL));
                let parts = killed.filter_map(|whole| whole.reg.phys()).flat_map(|whole| target.subregs(whole));
                let parts = parts.map(|(_, part)| RegOperand::new(part, SubIdx::NONE, RegFlags::IMPLICIT));
                places = after.implicit(new, false).copied().chain(parts).collect();
                places.retain(|&place| bits(&after.spans(&input(place, new))) == wanted);
            }
            let Some(index) = guess.checked_rem(places.len()) else { return Way::Exhausted };
            fits = fits && self.match_input(&input(operand, old), &input(places[index], new), ANY_WIDTH, claims);
            guess /= places.len();
        }
        if guess == 0 && fits { Way::Fits } else { Way::Exhausted }
    }

    /// Whether an implicit use has no bearing on the result of `op`.
    pub fn is_ignored(&self, side: Side, op: &Op, implicit: &RegOperand) -> bool {
        let (function, Kind::Mobile, Reg::Phys(reg)) = (self.programs[side].function, op.kind, implicit.reg) else {
            return false;
        };
        function.reserved.contains(reg) && function.target.is_indifferent_to(&function.view(op.inst), reg)
    }

    /// How many bits above a float the machine looks at as well, if it does.
    fn box_bits(&self, old: &Input, new: &Input) -> Option<u32> {
        let (after, &Input::Register { operand, width, .. }, Some(_)) = (&self.programs[1], new, old.as_reg()) else {
            return None;
        };
        after.has_boxes.then_some(())?;
        let [part] = after.cells.parts(operand.reg, operand.sub, width)[..] else { return None };
        part.whole.file.boxes.then(|| part.whole.bits - part.span.end())
    }

    /// Claims that `new` reads the low `limit` bits that `old` reads. False if they are not of one kind.
    fn match_input(&self, old: &Input, new: &Input, mut limit: u32, claims: &mut Vec<Claim>) -> bool {
        let moment = |input: &Input| match *input {
            Input::Register { at, .. } | Input::Memory { at, .. } if !input.is_def() => Some(at),
            _ => None,
        };
        let (Some(old_at), Some(new_at)) = (moment(old), moment(new)) else {
            return match (old, new) {
                (Input::Literal(old), Input::Literal(new)) => self.literals.same(old, new),
                _ => old.is_def() && new.is_def(),
            };
        };
        let is_undef = |input: &Input| input.as_reg().is_some_and(RegOperand::is_undef);
        if is_undef(old) {
            return true;
        }
        if let Input::Memory { span, suffices: true, .. } = new {
            limit = limit.min(span.len);
        }
        let mut found = if is_undef(new) { Default::default() } else { self.programs[1].spans(new) };
        let mut sought = self.programs[0].spans(old);
        if let ([wanted], [there], Some(above)) = (&mut sought[..], &mut found[..], self.box_bits(old, new)) {
            (wanted.len, there.len) = (wanted.len + above, there.len + above);
        }
        found.reverse();
        for mut wanted in sought {
            while wanted.len.min(limit) > 0 {
                let next = found.pop();
                let len = wanted.len.min(limit).min(next.map_or(u32::MAX, |span| span.len));
                let after = next.map_or(Source::Known(Value::Undefined), |span| Source::Cell {
                    cell: span.cell,
                    start: span.start,
                    at: new_at,
                });
                let before = Source::Cell { cell: wanted.cell, start: wanted.start, at: old_at };
                claims.push(Claim { sources: [before, after], len, operand: new.as_reg().copied() });
                found.extend(next.filter(|span| span.len > len).map(|span| span.skip(len)));
                (wanted, limit) = (wanted.skip(len), limit - len);
            }
        }
        true
    }
}
