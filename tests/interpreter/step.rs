//! What instructions are made of. A step on a place that each thread has is taken by each active thread.

use super::place::Place;

pub enum Step {
    /// Undefined bytes stay undefined. The input is no shorter than the place.
    Move(Place, Input),
    Compute(Place, Formula, Vec<Input>),
    Forget(Place),
    /// Gathers the lowest bit of each active thread into a mask.
    Ballot(Place, Place),
    /// Each thread takes the input that its bit in a mask chooses.
    Select(Place, Input, [Input; 2]),
    FirstActive(Place, Place),
    /// Shows an input to the world.
    Show(Input),
    /// Memory has other contents from here on.
    ChangeMemory,
    /// Goes to the block with this number if the input is not zero.
    Branch(Input, usize),
    /// Takes the steps and goes to the landing pad, in some runs, between the labels of an invoke.
    MayThrow(Vec<Step>),
    Return,
    /// The machine cannot do this.
    Fault(&'static str),
}

#[derive(Clone, Copy)]
pub enum Input {
    Place(Place),
    Number(u128),
    /// A number that changes with the contents of memory.
    Memory,
    /// A number that changes with each thing that is shown, and differs from thread to thread.
    Chance,
}

/// An undefined byte in any input makes the whole result undefined, except in a sum.
#[derive(Clone, Copy)]
pub enum Formula {
    /// Any function, which the number names.
    Hash(u128),
    CommutativeHash(u128),
    Exact(fn(&[u128]) -> u128),
    /// Each byte of the result depends on no higher byte of an input.
    Sum(fn(&[u128]) -> u128),
}

pub fn mix(state: u128, value: u128) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let product = (state.rotate_left(29) ^ value).wrapping_add(ODD).wrapping_mul(ODD);
    let product = (product ^ product >> 67).wrapping_mul(ODD);
    product ^ product >> 64
}

pub fn hash(text: &str) -> u128 {
    text.bytes().fold(0, |state, byte| mix(state, byte.into()))
}
