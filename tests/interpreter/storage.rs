//! The virtual registers, spill slots and constants of one function.

use rustc_hash::FxHashMap;

use super::Target;
use super::place::{FIRST_FREE, LANES, Place, Register};
use super::step::hash;
use super::syntax::number_after;

#[derive(Clone, Copy)]
pub struct Slot {
    /// Each thread has a copy; scalars use the first.
    pub place: Place,
    pub alignment: usize,
    pub is_for_scalars: bool,
}

pub struct Storage {
    pub target: &'static Target,
    pub slots: FxHashMap<usize, Slot>,
    /// The bits of each constant of the pool.
    pub constants: Vec<u128>,
    /// The registers that the function has set aside for whole-wave values. They are live everywhere.
    pub set_aside: Vec<Place>,
    /// The end of the bytes that are in use.
    pub size: usize,
    registers: FxHashMap<usize, Place>,
    whole_wave_registers: Vec<usize>,
}

impl Storage {
    /// `header` is the function's document up to its body.
    pub fn new(target: &'static Target, header: &str) -> Storage {
        let (slots, constants, registers, whole_wave_registers) = Default::default();
        let list = header.split_once("wwmReservedRegs:").map_or("", |(_, rest)| rest.split(':').next().unwrap());
        let names = list.split('$').skip(1).map(|rest| rest.split('\'').next().unwrap());
        let set_aside = names.map(|name| (target.physical)(name).place).collect();
        let mut storage =
            Storage { target, slots, constants, set_aside, size: FIRST_FREE, registers, whole_wave_registers };
        for entry in header.split("\n  - ").skip(1) {
            let number = |key| number_after(entry, key).unwrap_or_else(|| panic!("{entry} lacks {key}"));
            if entry.contains("type: spill-slot") {
                let (place, alignment) = (storage.allocate(number(" size:"), true), number(" alignment:"));
                storage
                    .slots
                    .insert(number("id:"), Slot { place, alignment, is_for_scalars: entry.contains("sgpr-spill") });
            } else if entry.contains("WWM_REG") {
                storage.whole_wave_registers.push(number("id:"));
            } else if let Some((_, rest)) = entry.split_once("value:") {
                let value = rest.split("alignment").next().unwrap().trim_matches([' ', '\n', ',', '\'']);
                let is_zero = value.ends_with("zeroinitializer") || value.ends_with(" 0.000000e+00");
                storage.constants.push(if is_zero { 0 } else { hash(value) });
            }
        }
        storage
    }

    pub fn allocate(&mut self, bytes: usize, is_per_thread: bool) -> Place {
        let place = Place { start: self.size, bytes, stride: if is_per_thread { bytes } else { 0 } };
        self.size = place.lane(LANES - 1).end();
        place
    }

    /// The register that `text` names, if any. A virtual one comes with its class, as the generator writes it.
    pub fn register(&mut self, text: &str) -> Option<Register> {
        if let Some(name) = text.strip_prefix('$') {
            return (name != "noreg").then(|| (self.target.physical)(name));
        }
        let (name, class) = text.strip_prefix('%')?.split_once(':')?;
        let (number, index) = name.split_once('.').map_or((name, None), |(number, index)| (number, Some(index)));
        let number = number.parse().unwrap();
        if !self.registers.contains_key(&number) {
            let (bytes, is_per_thread) = (self.target.class)(class);
            let place = self.allocate(bytes, is_per_thread);
            self.registers.insert(number, place);
        }
        let whole = self.registers[&number];
        let (offset, bytes, affected) = index.map_or((0, whole.bytes, whole.bytes), self.target.part);
        Some(Register {
            place: whole.part(offset, bytes),
            footprint: whole.part(offset, affected),
            whole: Some(whole),
            is_whole_wave: self.whole_wave_registers.contains(&number),
        })
    }
}
