//! The container that `tools/extractor/table_file.h` writes: named sections of plain records.

use bytemuck::{Pod, Zeroable};

#[cfg(target_endian = "big")]
compile_error!("the target tables are little-endian");

/// Bytes on the bound that the widest record needs.
#[repr(C, align(8))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

macro_rules! include_table {
    ($path:literal) => {{
        static BYTES: &$crate::target::table_file::Aligned<[u8]> =
            &$crate::target::table_file::Aligned(*include_bytes!($path));
        $crate::target::table_file::TableFile(&BYTES.0)
    }};
}

/// The [`TableFiles`] in the folder `tables` beside the file that says this.
macro_rules! include_tables {
    () => {
        $crate::target::table_file::TableFiles {
            main: $crate::target::table_file::include_table!("tables/main.bin"),
            allocation: $crate::target::table_file::include_table!("tables/allocation.bin"),
            commute: $crate::target::table_file::include_table!("tables/commute.bin"),
            fold: $crate::target::table_file::include_table!("tables/fold.bin"),
        }
    };
}
pub(super) use {include_table, include_tables};

/// What the extractor writes for every target.
pub struct TableFiles {
    pub main: TableFile,
    pub allocation: TableFile,
    pub commute: TableFile,
    pub fold: TableFile,
}

#[derive(Clone, Copy)]
pub struct TableFile(pub &'static [u8]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// Padded with zero bytes.
    name: [u8; 24],
    offset: u32,
    len: u32,
}

impl TableFile {
    pub fn section<Record: Pod>(self, name: &str) -> &'static [Record] {
        self.part(name, "")
    }

    pub fn names(self, name: &str) -> Names {
        Names { text: self.part(name, ".text"), ends: self.part(name, ".ends"), slots: self.part(name, ".slots") }
    }

    fn part<Record: Pod>(self, name: &str, suffix: &str) -> &'static [Record] {
        let mut padded = [0; 24];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        padded[name.len()..][..suffix.len()].copy_from_slice(suffix.as_bytes());
        let count = *bytemuck::from_bytes::<u64>(&self.0[..8]) as usize;
        let entries: &[Entry] = bytemuck::cast_slice(&self.0[8..][..count * size_of::<Entry>()]);
        let entry = entries.iter().find(|entry| entry.name == padded).expect("the extractor writes every section");
        bytemuck::cast_slice(&self.0[entry.offset as usize..][..entry.len as usize])
    }
}

/// `len` records of a pool, from `start`.
pub fn slice<Record>(pool: &'static [Record], start: u32, len: impl Into<usize>) -> &'static [Record] {
    &pool[start as usize..][..len.into()]
}

/// Whether a set of 32-bit words holds `member`.
pub fn has_bit(words: &[u32], member: usize) -> bool {
    words.get(member / 32).is_some_and(|word| word >> (member % 32) & 1 != 0)
}

/// Names by number, and numbers by name.
#[derive(Clone, Copy)]
pub struct Names {
    text: &'static [u8],
    /// Name `n` is `text[ends[n]..ends[n + 1]]`.
    ends: &'static [u32],
    /// Open-addressed by FNV-1a. The length is a power of two, and some slot is always `u16::MAX`, empty.
    slots: &'static [u16],
}

impl Names {
    pub fn count(&self) -> usize {
        self.ends.len() - 1
    }

    pub fn bytes(&self, number: usize) -> &'static [u8] {
        &self.text[self.ends[number] as usize..self.ends[number + 1] as usize]
    }

    pub fn get(&self, number: usize) -> &'static str {
        std::str::from_utf8(self.bytes(number)).expect("LLVM's names are ASCII")
    }

    pub fn iter(self) -> impl Iterator<Item = &'static str> {
        (0..self.count()).map(move |number| self.get(number))
    }

    /// A copy, which is never freed, in which name `n` is this one's name `order[n]`.
    pub(super) fn reordered(&self, order: &[u16]) -> Names {
        let (mut text, mut ends, mut numbers) = (Vec::new(), vec![0], vec![0; order.len()]);
        for (number, &old) in (0..).zip(order) {
            text.extend(self.bytes(old.into()));
            ends.push(text.len() as u32);
            numbers[usize::from(old)] = number;
        }
        let slots: Vec<u16> = self.slots.iter().map(|&old| *numbers.get(usize::from(old)).unwrap_or(&old)).collect();
        Names { text: text.leak(), ends: ends.leak(), slots: slots.leak() }
    }

    pub fn find(&self, name: &str) -> Option<u16> {
        self.find_bytes(name.as_bytes())
    }

    #[inline]
    pub fn find_bytes(&self, name: &[u8]) -> Option<u16> {
        let hash =
            name.iter().fold(0x811c_9dc5_u32, |state, &byte| (state ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        (hash as usize..)
            .map(|slot| self.slots[slot & (self.slots.len() - 1)])
            .take_while(|&number| number != u16::MAX)
            .find(|&number| is_same(self.bytes(number.into()), name))
    }
}

/// Names are short, so a call of `memcmp` would cost more than the comparison.
#[inline]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(text: &[u8]) -> Option<[&[u8; N]; 2]> {
        Some([text.first_chunk()?, text.last_chunk()?])
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends::<2>(a) == ends(b),
            4..8 => ends::<4>(a) == ends(b),
            8..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}
