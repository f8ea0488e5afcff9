//! Taking the load out of an instruction that has a tied operand. The records come from `tools/extractor/unfold.h`.

use bytemuck::{Pod, Zeroable};

use crate::target::{ClassId, Opcode, Subtarget, Unfolding};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// The form with the load. The records are sorted by it.
    opcode: u16,
    result: u16,
    class: u16,
    address: u8,
    /// From this alignment on, the second load of a pair applies.
    alignment: u8,
    /// For each level. A subtarget is at the last level whose feature it has, or else at the first.
    loads: [[u16; 2]; 5],
}

pub fn unfolding(target: &Subtarget, opcode: Opcode, alignment: Option<u64>) -> Option<Unfolding> {
    let file = target.file;
    let records: &[Record] = file.section("unfold");
    let record = records[records.binary_search_by_key(&opcode.0, |record| record.opcode).ok()?];
    let class = ClassId(record.class);
    if alignment.is_none() && target.class_name(class) == "vr128" && target.has("slow-unaligned-mem-16") {
        return None;
    }
    let features = file.names("unfold.level");
    let level = (1..features.count()).rfind(|&level| target.has(features.get(level))).unwrap_or(0);
    let is_aligned = alignment >= Some(record.alignment.into());
    let start = usize::from(record.address);
    Some(Unfolding {
        address: start..start + target.address_len(),
        load: Opcode(record.loads[level][usize::from(is_aligned)]),
        class,
        opcode: Opcode(record.result),
    })
}
