//! The values that are live into each block, found for one value at a time by walking up from its reads to its def.

use index_vec::{IndexVec, index_vec};

use super::line::Line;
use super::values::{Feed, ValueId, Values};
use crate::analysis::{Buckets, LiveBlocks};
use crate::mir::{BlockId, Diagnostic, Function, RegOperand, print};
use crate::target::SubIdx;

/// What one phi takes from one predecessor.
#[derive(Clone, Copy)]
pub struct Input {
    pub phi: ValueId,
    pub operand: RegOperand,
    pub feed: Feed,
}

pub struct Liveness {
    /// A block's own phis are not among them.
    live_in: Buckets<ValueId>,
    /// By predecessor, in the order of the phis.
    inputs: Buckets<Input>,
}

impl Liveness {
    /// `reads` has the blocks that read each value, other than its own.
    pub fn new(
        function: &Function,
        line: &Line,
        values: &Values,
        mut reads: Vec<(ValueId, BlockId)>,
    ) -> Result<Liveness, Diagnostic> {
        let block_count = function.blocks.len();
        let mut last_visitor: IndexVec<BlockId, Option<ValueId>> = index_vec![None; block_count];
        let mut inputs = Vec::new();
        for (phi, value) in values.all.iter_enumerated().filter(|(_, value)| value.is_phi) {
            for (operand, pred) in function.phi_inputs(value.def) {
                if last_visitor[pred].replace(phi) == Some(phi) {
                    continue;
                }
                let feed = values.feed(phi, &operand);
                inputs.push((pred.index(), Input { phi, operand, feed }));
                if let Feed::Read(input) = feed {
                    reads.push((input, pred));
                }
            }
        }
        let reads = Buckets::new(values.all.len(), reads.iter().map(|&(value, block)| (value.index(), block)));
        let (mut live_in, mut walk) = (Vec::new(), LiveBlocks::new(function));
        for (id, value) in values.all.iter_enumerated().filter(|(id, _)| !reads[id.index()].is_empty()) {
            walk.start();
            walk.write(value.block);
            for &block in &reads[id.index()] {
                walk.read(block);
            }
            walk.propagate(function);
            if walk.is_live_in(line.blocks[0]) {
                let name = print::reg(function, value.reg, SubIdx::NONE);
                let message = format!("linear-scan needs SSA form, but {name} does not dominate all its reads");
                return Err(function.error_at(value.def, message));
            }
            live_in.extend(walk.live_in().iter().map(|&block| (block, id)));
        }
        Ok(Liveness {
            live_in: Buckets::new(block_count, live_in.iter().map(|&(block, value)| (block.index(), value))),
            inputs: Buckets::new(block_count, inputs.iter().copied()),
        })
    }

    pub fn live_in(&self, block: BlockId) -> &[ValueId] {
        &self.live_in[block.index()]
    }

    /// What is live at the end of `block`, some of it more than once.
    pub fn live_out(&self, function: &Function, block: BlockId) -> impl Iterator<Item = ValueId> {
        let read = |input: &Input| if let Feed::Read(value) = input.feed { Some(value) } else { None };
        let passed = function.blocks[block].succs.iter().flat_map(|&next| self.live_in(next)).copied();
        passed.chain(self.inputs[block.index()].iter().filter_map(read))
    }

    /// One for each phi of `to`.
    pub fn inputs(&self, values: &Values, line: &Line, from: BlockId, to: BlockId) -> &[Input] {
        let (inputs, start) = (&self.inputs[from.index()], line[to].start);
        let start_of = |input: &Input| line[values[input.phi].block].start;
        let rest = &inputs[inputs.partition_point(|input| start_of(input) < start)..];
        &rest[..rest.partition_point(|input| start_of(input) == start)]
    }
}
