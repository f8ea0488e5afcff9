//! Where registers and spill slots lie in the machine's array of bytes.

/// The threads of a wave. Four can part and meet in as many ways as the allocators can get wrong.
pub const LANES: usize = 4;

/// Bytes that are never written, for an `undef` operand to read.
pub const NOTHING: usize = 0;
/// Reserved registers, which have a value on entry and ignore flags.
pub const RESERVED: usize = 128;
/// State that is zero on entry.
pub const COUNTERS: usize = 192;
pub const SCRATCH: Place = Place { start: 256, bytes: 64, stride: 64 };
/// The registers that can be allocated.
pub const SCALARS: Place = Place::scalar(512, 512);
pub const VECTORS: Place = Place { start: 1024, bytes: 1024, stride: 1024 };
/// Virtual registers and spill slots come from here on.
pub const FIRST_FREE: usize = VECTORS.start + LANES * VECTORS.stride;

/// The mask of the active threads.
pub const EXEC: Place = Place::scalar(RESERVED, 8);
/// The lanes that a whole-wave section has switched on. Flags say nothing of what their threads keep in a register.
pub const BORROWED: Place = Place::scalar(COUNTERS + 1, 1);
/// It is 1 between the labels of an invoke.
pub const IN_TRY: Place = Place::scalar(COUNTERS, 1);

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub start: usize,
    pub bytes: usize,
    /// The distance between the copies of two threads, or zero if they share one.
    pub stride: usize,
}

impl Place {
    pub const fn scalar(start: usize, bytes: usize) -> Place {
        Place { start, bytes, stride: 0 }
    }

    pub const fn part(self, offset: usize, bytes: usize) -> Place {
        Place { start: self.start + offset, bytes, ..self }
    }

    pub fn first(self, bytes: usize) -> Place {
        self.part(0, bytes.min(self.bytes))
    }

    /// One thread's copy, which is reached whether that thread is active or not.
    pub fn lane(self, lane: usize) -> Place {
        Place::scalar(self.start + lane * self.stride, self.bytes)
    }

    pub fn is_per_thread(self) -> bool {
        self.stride != 0
    }

    pub fn end(self) -> usize {
        self.start + self.bytes
    }

    /// The stretches of it that none of `others` covers.
    pub fn without(self, others: &[Place]) -> Vec<Place> {
        let mut others: Vec<_> = others.iter().filter(|other| other.start < self.end()).collect();
        others.sort_by_key(|other| other.start);
        let (mut stretches, mut start) = (Vec::new(), self.start);
        for (from, to) in others.iter().map(|other| (other.start, other.end())).chain([(self.end(), self.end())]) {
            if start < from {
                stretches.push(Place { start, bytes: from - start, ..self });
            }
            start = start.max(to);
        }
        stretches
    }
}

#[derive(Clone, Copy)]
pub struct Register {
    pub place: Place,
    /// What a write affects: a write of `$eax` also clears the rest of `$rax`.
    pub footprint: Place,
    /// All of the virtual register that this is, or is a part of.
    pub whole: Option<Place>,
    /// Whether the lanes of inactive threads belong to its value too.
    pub is_whole_wave: bool,
}

impl Register {
    pub fn physical(place: Place) -> Register {
        Register { place, footprint: place, whole: None, is_whole_wave: false }
    }

    pub fn is_physical(&self) -> bool {
        self.whole.is_none()
    }

    pub fn is_reserved(&self) -> bool {
        self.place.start < SCALARS.start
    }
}
