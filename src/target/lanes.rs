//! Lane masks: which parts of a register something touches.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lanes(pub u64);

impl Lanes {
    pub const NONE: Lanes = Lanes(0);
    pub const ALL: Lanes = Lanes(!0);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn overlaps(self, other: Lanes) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: Lanes) -> bool {
        other.0 & !self.0 == 0
    }
}

impl BitAnd for Lanes {
    type Output = Lanes;
    fn bitand(self, other: Lanes) -> Lanes {
        Lanes(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Lanes;
    fn bitor(self, other: Lanes) -> Lanes {
        Lanes(self.0 | other.0)
    }
}

impl Not for Lanes {
    type Output = Lanes;
    fn not(self) -> Lanes {
        Lanes(!self.0)
    }
}

impl BitAndAssign for Lanes {
    fn bitand_assign(&mut self, other: Lanes) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for Lanes {
    fn bitor_assign(&mut self, other: Lanes) {
        self.0 |= other.0;
    }
}

/// The union.
impl FromIterator<Lanes> for Lanes {
    fn from_iter<All: IntoIterator<Item = Lanes>>(all: All) -> Lanes {
        all.into_iter().fold(Lanes::NONE, Lanes::bitor)
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016X}", self.0)
    }
}
