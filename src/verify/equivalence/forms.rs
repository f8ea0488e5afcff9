//! The other ways to write an operation, and which opcodes may stand for one another.

use smallvec::SmallVec;

use super::cells::Span;
use super::program::{Input, Inputs, Op, Program};
use crate::mir::{Operand, Reg, RegFlags, RegOperand};
use crate::target::{Commutation, ImmediateEdit, Meaning, NewOperand, Opcode, Props, SubIdx, Sum};

#[derive(Clone)]
pub struct Form {
    pub opcode: Opcode,
    pub inputs: Inputs,
    /// Where each input was at first.
    origins: SmallVec<[u8; 16]>,
}

/// Every order of three operands, each with four opcodes.
const MOST_FORMS: usize = 24;

/// The origin of an input that is one element of a register.
const ELEMENT: u8 = u8::MAX - 1;

impl Form {
    fn commuted(&self, commutation: &Commutation) -> Option<Form> {
        let mut form = Form { opcode: commutation.opcode, ..self.clone() };
        for (a, b) in commutation.companions().chain([commutation.pair]) {
            form.inputs.get(a.max(b))?;
            form.inputs.swap(a, b);
            form.origins.swap(a, b);
        }
        match commutation.immediate {
            Some(ImmediateEdit::Set { index, value }) => {
                *form.inputs.get_mut(index)? = Input::Literal(Operand::Imm(value))
            }
            Some(ImmediateEdit::SetTwo { index, values }) => form
                .inputs
                .get_mut(index..index + 2)?
                .copy_from_slice(&values.map(|value| Input::Literal(Operand::Imm(value)))),
            Some(ImmediateEdit::Append { value, .. }) => {
                form.inputs.push(Input::Literal(Operand::Imm(value)));
                form.origins.push(u8::MAX);
            }
            Some(ImmediateEdit::Drop { .. }) => _ = (form.inputs.pop(), form.origins.pop()),
            None => {}
        }
        Some(form)
    }

    /// The single instruction without a tie that the target has for this one.
    fn untied(&self, program: &Program) -> Option<Form> {
        let target = &program.function.target;
        target.desc(self.opcode).is(Props::CONVERTIBLE_TO_THREE_ADDRESS).then_some(())?;
        let rewrite = target.three_address_form(&program.view(self.opcode, &self.inputs), &|_| None)?;
        let [step] = &rewrite.steps[..] else { return None };
        let operand = |new: &NewOperand| match *new {
            NewOperand::Keep(index) | NewOperand::Last(index) => Some((*self.inputs.get(index)?, self.origins[index])),
            NewOperand::Imm(value) => Some((Input::Literal(Operand::Imm(value)), u8::MAX)),
            NewOperand::Undef(_) => {
                let operand = RegOperand::new(Reg::None, SubIdx::NONE, RegFlags::UNDEF);
                Some((Input::Register { operand, width: 0, at: 0 }, u8::MAX))
            }
            _ => None,
        };
        let (inputs, origins) = step.operands.iter().map(operand).collect::<Option<(Inputs, _)>>()?;
        Some(Form { opcode: step.opcode, inputs, origins })
    }

    /// The instruction that reads only the element that this one needs, as a memory form does.
    fn on_element(&self, program: &Program) -> Option<Form> {
        let element = program.function.target.element_form(&program.view(self.opcode, &self.inputs))?;
        let mut form = Form { opcode: element.opcode, ..self.clone() };
        let source = &mut form.inputs[element.operand];
        let (at, &[whole]) = (source.as_reg().and(source.read_at())?, &program.spans(source)[..]) else { return None };
        (whole.len >= element.start + element.bits).then_some(())?;
        *source = Input::Memory { span: Span { len: element.bits, ..whole.skip(element.start) }, at, suffices: true };
        form.origins[element.operand] = ELEMENT;
        if let Some(value) = element.immediate {
            form.inputs[element.operand + 1] = Input::Literal(Operand::Imm(value));
        }
        Some(form)
    }

    fn is_like(&self, other: &Form) -> bool {
        (self.opcode, &self.origins) == (other.opcode, &other.origins)
            && self.inputs.iter().map(Input::as_imm).eq(other.inputs.iter().map(Input::as_imm))
    }
}

/// Form `number` of `op`, counting from itself through all that commuting, untying and narrowing it give.
pub fn form(program: &Program, op: &Op, number: usize) -> Option<Form> {
    let inputs: Inputs = program.inputs(op).into();
    let origins = (0..inputs.len()).map(|index| index as u8).collect();
    let mut forms: SmallVec<[Form; 2]> = [Form { opcode: op.opcode, inputs, origins }].into_iter().collect();
    let mut done = 0;
    while forms.len() <= number && number < MOST_FORMS && op.load.is_none() {
        let base = forms.get(done)?.clone();
        let commutations = program.function.target.commutations(base.opcode, |index| base.inputs.get(index)?.as_imm());
        let commuted = commutations.filter_map(|commutation| base.commuted(&commutation));
        // Exchanging the operands of a form would ask more of an element than it has.
        let is_narrowed = base.origins.contains(&ELEMENT);
        for form in commuted.filter(|_| !is_narrowed).chain(base.untied(program)).chain(base.on_element(program)) {
            if !forms.iter().any(|known| known.is_like(&form)) {
                forms.push(form);
            }
        }
        done += 1;
    }
    forms.into_iter().nth(number)
}

/// Whether `op` is an instance of `opcode`. A memory form is one of each opcode that folds into it.
pub fn has_opcode(program: &Program, op: &Op, opcode: Opcode) -> bool {
    let written = program.function[op.inst].opcode;
    let stands_for = |opcode| program.function.target.folds_into(written).any(|fold| fold.register_form() == opcode);
    op.opcode == opcode || written != op.opcode && stands_for(op.opcode) && stands_for(opcode)
}

pub fn sum(program: &Program, op: &Op) -> Option<Sum> {
    let target = &program.function.target;
    op.load.is_none().then_some(())?;
    match target.meaning(&program.view(op.opcode, program.inputs(op)))? {
        Meaning::Sum(sum) => Some(sum),
        _ => None,
    }
}
