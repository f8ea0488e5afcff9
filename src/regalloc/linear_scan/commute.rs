//! Choosing which operand of a commutative instruction is the tied one.

use index_vec::{IndexVec, index_vec};

use super::copies::is_plain_copy;
use super::fixed::{CellId, first_cell};
use super::values::{ValueId, Values};
use crate::mir::{Function, InstId};
use crate::pass::Decisions;
use crate::target::Props;

/// How many ties and phis are followed from an instruction.
const REACH: usize = 4;

/// Where a value ends up, directly or through ties and copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Phi(ValueId),
    Register(CellId),
}

/// They travel back as the instructions are met, from the last to the first.
pub struct Goals(IndexVec<ValueId, Option<Goal>>);

impl Goals {
    pub fn new(function: &Function, values: &Values) -> Goals {
        let mut goals = index_vec![None; values.all.len()];
        for (phi, value) in values.all.iter_enumerated().filter(|(_, value)| value.is_phi) {
            for input in function.phi_inputs(value.def).filter_map(|(input, _)| values.read_by(&input)) {
                goals[input].get_or_insert(Goal::Phi(phi));
            }
        }
        Goals(goals)
    }

    pub fn aim(&mut self, value: ValueId, goal: Goal) {
        self.0[value].get_or_insert(goal);
    }

    pub fn pass_back(&mut self, result: ValueId, source: ValueId) {
        self.0[source] = self.0[source].or(self.0[result]);
    }

    /// Swaps the tied operand of `inst` for one that dies there, or that is already where the result has to go.
    pub fn commute(
        &self,
        function: &mut Function,
        decisions: &mut Decisions,
        values: &Values,
        inst: InstId,
        dies: impl Fn(ValueId) -> bool,
    ) -> Option<()> {
        let result = function.ops(inst).first()?.as_reg().filter(|result| result.is_def())?;
        let (tied, result) = (result.tied_to()?, values.named(result.reg.virt()?)?);
        let source = values.read_by(&function.reg_op(inst, tied))?;
        let goals = std::iter::successors(self.0[result], |&goal| match goal {
            Goal::Phi(phi) => self.0[phi],
            Goal::Register(_) => None,
        });
        let fits = |value| goals.clone().take(REACH).position(|goal| self.is_at(function, values, value, goal, REACH));
        let is_better = |other: ValueId| {
            other != source
                && dies(other)
                && (!dies(source) || fits(other).is_some_and(|near| fits(source).is_none_or(|far| near < far)))
        };
        let is_candidate =
            |index: usize| values.read_by(function.ops(inst)[index].as_reg()?).filter(|&it| is_better(it));
        (0..function.ops(inst).len()).find_map(is_candidate)?;
        let partners = function.commutations(inst).filter_map(|commutation| commutation.partner(tied));
        let partner = partners.into_iter().find(|&partner| is_candidate(partner).is_some())?;
        let reason = || {
            let cause =
                if dies(source) { "is where the result has to go" } else { "dies here, and the tied one does not" };
            format!("operand {partner} {cause}")
        };
        decisions.allows_because(function, "commute", inst, None, reason).then(|| function.commute(inst, tied, partner))
    }

    /// Whether `value` is likely to be in the register of `goal`.
    fn is_at(&self, function: &Function, values: &Values, value: ValueId, goal: Goal, reach: usize) -> bool {
        let def = values[value].def;
        match goal {
            Goal::Phi(phi) if value == phi || self.0[value] == Some(goal) => return true,
            Goal::Register(cell) if is_plain_copy(function, def) => {
                return function.reg_op(def, 1).reg.phys().and_then(|reg| first_cell(&function.target, reg))
                    == Some(cell);
            }
            _ => {}
        }
        let tied = function.ops(def).first().and_then(|first| first.as_reg()?.tied_to()).filter(|_| reach > 1);
        let Some(tied) = tied else { return false };
        let sources = tied..=tied + usize::from(function.desc(def).is(Props::COMMUTABLE));
        let mut sources = sources.filter_map(|index| values.read_by(function.ops(def).get(index)?.as_reg()?));
        sources.any(|source| self.is_at(function, values, source, goal, reach - 1))
    }
}
