//! Which stack objects must lie next to the stack protector's guard.
//!
//! An array that overflows must reach the guard before it reaches any other local. MIR does not mark the arrays, so
//! they are found among the allocas of the IR.

use crate::ir::Alloca;
use crate::mir::{FrameIndex, Function, ObjectKind};

const DEFAULT_BUFFER_SIZE: u64 = 8;

/// From the nearest to the guard to the farthest, in the classes that LLVM's language reference gives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    Guard,
    LargeArray,
    /// It may be the object of such an array, or share its place with one.
    MayHoldLargeArray,
    SmallArray,
    MayHoldSmallArray,
    AddressTaken,
    None,
}

/// For each object of the frame.
pub fn exposures(function: &Function) -> Vec<Exposure> {
    let objects = &function.frame.objects;
    let mut exposures = vec![Exposure::None; objects.len()];
    let Some(FrameIndex::Stack(guard)) = function.frame.stack_protector else { return exposures };
    let allocas = function.ir.allocas(function.target.triple.data_layout());
    let homes = homes(function, &allocas);
    let mut is_shared = vec![false; objects.len()];
    for (alloca, home) in allocas.iter().zip(&homes) {
        if let Some(id) = *home {
            (exposures[id], is_shared[id]) = (exposure(function, alloca), alloca.lifetimes > 1);
        }
    }
    // `stack-coloring` gives an alloca's object to a larger one, with its lifetime, and leaves no word of which.
    let homeless = allocas.iter().zip(&homes).filter(|(_, home)| home.is_none());
    for (alloca, _) in homeless {
        let doubt = match exposure(function, alloca) {
            Exposure::LargeArray => Exposure::MayHoldLargeArray,
            Exposure::SmallArray => Exposure::MayHoldSmallArray,
            _ => continue,
        };
        for (id, object) in objects.iter().enumerate().filter(|(_, object)| object.kind == ObjectKind::Default) {
            let may_be_its_own = alloca.is_used && object.size == alloca.size;
            if may_be_its_own || is_shared[id] && object.size >= alloca.size {
                exposures[id] = exposures[id].min(doubt);
            }
        }
    }
    exposures[guard as usize] = Exposure::Guard;
    exposures
}

/// Plain `ssp` guards only large arrays of characters, so nothing else may come between them and the guard.
fn exposure(function: &Function, alloca: &Alloca) -> Exposure {
    let is_strong = ["sspstrong", "sspreq"].iter().any(|name| function.ir.attribute(name).is_some());
    let buffer_size = function.ir.attribute("stack-protector-buffer-size").and_then(|size| size.parse().ok());
    let guarded_size = if is_strong { alloca.arrays.largest } else { alloca.arrays.largest_of_bytes };
    if guarded_size >= Some(buffer_size.unwrap_or(DEFAULT_BUFFER_SIZE)) {
        Exposure::LargeArray
    } else if alloca.arrays.largest.is_some() {
        Exposure::SmallArray
    } else if is_strong && alloca.escapes {
        Exposure::AddressTaken
    } else {
        Exposure::None
    }
}

/// The object of each alloca. clang leaves most unnamed, but the objects were made in the allocas' order, and some
/// have been removed since.
fn homes(function: &Function, allocas: &[Alloca]) -> Vec<Option<usize>> {
    let objects = function.frame.objects.iter().enumerate().filter(|(_, object)| object.kind == ObjectKind::Default);
    let (named, unnamed): (Vec<_>, Vec<_>) = objects.partition(|(_, object)| !object.name.is_empty());
    let named: rustc_hash::FxHashMap<&[u8], usize> = named.iter().map(|(id, it)| (it.name.as_bytes(), *id)).collect();
    // Only where objects have been merged does an alloca that nothing names lack one.
    let is_merged = allocas.iter().any(|alloca| alloca.lifetimes > 1);
    let mut unnamed = unnamed.into_iter().peekable();
    let home = |alloca: &Alloca| match named.get(&*alloca.name) {
        Some(&id) => Some(id),
        None if is_merged && !alloca.is_used => None,
        None => unnamed.next_if(|(_, object)| object.size == alloca.size).map(|(id, _)| id),
    };
    allocas.iter().map(home).collect()
}
