//! Sparing a callee-saved register. Its first use costs a save and a restore, which a piece may do without.

use super::Proposal;
use super::region::Wanted;
use crate::passes::greedy::assign::Allocator;
use crate::passes::greedy::costs;
use crate::passes::greedy::pieces::{PieceId, Plan};
use crate::passes::greedy::points::Span;
use crate::passes::greedy::variables::Partner;
use crate::target::PhysReg;

impl Allocator<'_, '_, '_> {
    /// Defers, splits or spills `id` if that costs less than the first use of `reg`. Returns whether it did.
    pub fn spare(&mut self, id: PieceId, reg: PhysReg) -> bool {
        if self.is_next_save_free() {
            return false;
        }
        let piece = &self.board.pieces[id];
        let plan = Plan { is_deferred: false, ..piece.plan };
        // It waits first, as others may yet pay for such a register.
        if !piece.plan.is_deferred {
            let may_be_cheaper = self.may_do_without(id);
            if may_be_cheaper {
                self.defer(id);
            }
            return may_be_cheaper;
        }
        // What costs less than one instruction in memory is not worth a search.
        let (cost, region) = if piece.worth < costs::COPY { (piece.worth, None) } else { self.do_without(id) };
        if cost >= costs::CALLEE_SAVED {
            return false;
        }
        let (board, name) = (&self.board, self.function.target.reg_name(reg));
        let reason = || format!("{} costs less in memory than a first use of ${name}", board.name(id));
        if !self.context.allows_because(self.function, "spare", board.anchor(id), cost, reason) {
            return false;
        }
        match region {
            Some(region) => self.divide(id, region, "region", [Plan { regions: plan.regions - 1, ..plan }; 2]),
            None => {
                self.spill(id, "it spares a callee-saved register");
                true
            }
        }
    }

    /// A function that always calls must keep the stack aligned. While it has nothing else in its frame, the first register
    /// that it saves takes the place of the padding.
    fn is_next_save_free(&self) -> bool {
        let (function, matrix) = (&*self.function, &self.board.matrix);
        function.target.pads_frames_by_saving()
            && function.frame.objects.is_empty()
            && self.layout.live.mask_insts.first().is_some_and(|&call| function.parent(call) == function.layout[0])
            && !function.callee_saved().iter().any(|&reg| matrix.is_used(reg))
    }

    /// The least that `id` costs with no new callee-saved register, and the region for that, unless it is spilled.
    fn do_without(&mut self, id: PieceId) -> (f32, Option<Proposal>) {
        self.survey(id);
        let spilled: f32 = self.splitter.route.stops.iter().map(|stop| stop.worth.max(0.0)).sum();
        let wanted = Wanted { above: spilled - costs::CALLEE_SAVED, opens_callee_saved: false };
        let region = (self.board.pieces[id].plan.regions > 0).then(|| self.best_region(id, wanted)).flatten();
        (spilled - region.as_ref().map_or(0.0, |region| region.gain), region)
    }

    /// A quick guess whether memory is cheaper for `id` than a callee-saved register with the copies that that needs:
    /// throughout, or across its calls. Of the calls between two accesses, only the most frequent counts.
    fn may_do_without(&self, id: PieceId) -> bool {
        let (piece, variables) = (&self.board.pieces[id], &self.board.variables);
        let accesses = piece.accesses.iter().map(|&access| &variables.accesses[access]);
        let copies = accesses.clone().filter(|access| matches!(access.partner, Partner::Fixed(_)));
        let price = costs::CALLEE_SAVED + copies.map(|copy| costs::COPY * copy.frequency).sum::<f32>();
        if piece.worth < price || piece.plan.regions == 0 {
            return piece.worth < price;
        }
        let mut later = accesses.peekable();
        let (mut stores, mut fills, mut pending) = (0.0f32, 0.0, [0.0f32; 2]);
        for &span in &piece.shape.spans {
            let mut from = span.from;
            while let Some(call) = self.board.matrix.next_call(Span::new(from, span.to)) {
                while later.next_if(|access| access.at < call).is_some() {
                    let [store, fill] = std::mem::take(&mut pending);
                    (stores, fills) = (stores + store, fills + fill);
                }
                let frequency = self.layout.frequencies[self.layout.points.block(call)];
                let [store, fill] = variables.move_costs(self.layout, piece.variable, call, frequency);
                pending = [pending[0].max(store), pending[1].max(fill)];
                let at_defs = costs::STORE * variables.all[piece.variable].write_frequency;
                if (stores + pending[0]).min(at_defs) + fills + pending[1] >= price {
                    return false;
                }
                from = call.next_gap();
            }
        }
        true
    }
}
