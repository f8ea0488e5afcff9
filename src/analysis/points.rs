//! Program points. As in LLVM, each instruction and each block start has an *entry* of four points:
//!
//! | point | what happens there |
//! | --- | --- |
//! | base | The instruction has not begun. Moves stand here. |
//! | early | Early clobbers are written. |
//! | register | Uses end, and the other defs begin. |
//! | dead | A value that nothing reads ends. |
//!
//! Entries are numbered `STRIDE` apart. A [`Slot`] leaves room between them for new instructions. A [`Position`] leaves
//! none, so that it can index a bit set; it is for an allocator that changes no code until it has chosen.

use std::fmt;
use std::ops::{Add, Sub};

use smallvec::SmallVec;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point<const STRIDE: u32>(pub(crate) u32);

pub type Slot = Point<4096>;
pub type Position = Point<4>;

impl<const STRIDE: u32> Point<STRIDE> {
    /// After every other point.
    pub const NONE: Self = Point(u32::MAX);
    pub const STRIDE: u32 = STRIDE;

    /// The base point of entry number `entry`.
    pub fn of_entry(entry: usize) -> Self {
        Point((entry as u32).wrapping_mul(STRIDE))
    }

    pub fn entry(self) -> usize {
        (self.0 / STRIDE) as usize
    }

    /// Which of the four points of its entry it is.
    pub fn phase(self) -> u32 {
        self.0 & 3
    }

    pub fn base(self) -> Self {
        Point(self.0 & !3)
    }

    pub fn early(self) -> Self {
        Point(self.0 & !3 | 1)
    }

    pub fn reg(self) -> Self {
        Point(self.0 & !3 | 2)
    }

    pub fn dead(self) -> Self {
        Point(self.0 | 3)
    }

    pub fn def(self, is_early_clobber: bool) -> Self {
        if is_early_clobber { self.early() } else { self.reg() }
    }

    /// A point before this one and after all earlier ones. Of a slot, it is only good for comparing.
    pub fn just_before(self) -> Self {
        Point(self.0.saturating_sub(1))
    }

    pub fn is_base(self) -> bool {
        self == self.base()
    }

    pub fn is_early(self) -> bool {
        self == self.early()
    }

    pub fn is_dead(self) -> bool {
        self == self.dead()
    }

    pub fn same_inst(self, other: Self) -> bool {
        self.base() == other.base()
    }
}

impl Position {
    pub fn next_base(self) -> Position {
        self.base() + Position::STRIDE
    }
}

impl Add<u32> for Position {
    type Output = Position;

    fn add(self, points: u32) -> Position {
        Point(self.0 + points)
    }
}

impl Sub<u32> for Position {
    type Output = Position;

    fn sub(self, points: u32) -> Position {
        Point(self.0 - points)
    }
}

/// As LLVM numbers them, sixteen to an instruction.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0 / (Slot::STRIDE / 16), ["B", "e", "r", "d"][self.phase() as usize])
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const STRIDE: u32> fmt::Debug for Point<STRIDE>
where
    Self: fmt::Display,
{
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

/// Sorted, and no two touch.
pub type Spans = SmallVec<[Span; 2]>;

impl Span {
    pub fn new(start: Position, end: Position) -> Span {
        Span { start, end }
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, point: Position) -> bool {
        self.start <= point && point < self.end
    }

    pub fn common(self, other: Span) -> Span {
        Span::new(self.start.max(other.start), self.end.min(other.end))
    }

    pub fn instructions(self) -> f32 {
        (self.end.0 - self.start.0) as f32 / Position::STRIDE as f32
    }
}

/// Adds a span that starts no earlier than the last.
#[inline]
pub fn append(spans: &mut Spans, span: Span) {
    match spans.last_mut() {
        _ if span.is_empty() => {}
        Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
        _ => spans.push(span),
    }
}

pub fn sorted(mut all: Vec<Span>) -> Spans {
    let mut spans = Spans::new();
    all.sort_unstable();
    for span in all {
        append(&mut spans, span);
    }
    spans
}

/// In points.
#[inline]
pub fn length(spans: &[Span]) -> u32 {
    spans.iter().map(|span| span.end.0 - span.start.0).sum()
}

/// Those that end after `point`.
#[inline]
pub fn spans_after(spans: &[Span], point: Position) -> &[Span] {
    &spans[spans.partition_point(|span| span.end <= point)..]
}

/// The parts of `spans` that lie in `window`.
pub fn within(spans: &[Span], window: Span) -> impl Iterator<Item = Span> {
    let rest = spans_after(spans, window.start);
    rest.iter().take_while(move |span| span.start < window.end).map(move |span| span.common(window))
}
