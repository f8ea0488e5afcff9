//! The container that `tools/extractor/table_file.h` writes: named sections of plain records.
//!
//! A file opens with a magic word, the number of its format, the length of its label, and a checksum of all that
//! follows. The label is three lines of text. Then come the number of sections, their directory and their bytes.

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

/// The tables in the folder `tables` beside the file that says this.
macro_rules! include_tables {
    () => {
        $crate::target::table_file::include_table!("tables/main.bin")
    };
}
pub(super) use {include_table, include_tables};

const MAGIC: &[u8] = b"RACTABLE";
/// Raise it, here and in the extractor, when a record changes.
const FORMAT: u32 = 1;
/// Where the label starts, and with it what the checksum covers.
const LABEL_START: usize = 24;

/// What a file of tables says of itself.
#[derive(Clone, Copy)]
pub struct Label<'b> {
    /// That of its LLVM, such as `22.1.8`.
    pub version: &'b str,
    /// As `llvm-config --targets-built` names it.
    pub target: &'b str,
    /// The first words of its triples, parted by spaces. It is empty for a target whose hooks know them.
    pub architectures: &'b str,
    /// Where the label ends in the file.
    end: usize,
}

impl<'b> Label<'b> {
    /// The label of the file that starts with `bytes`. The error is what is wrong with the file.
    pub fn read(bytes: &'b [u8]) -> Result<Label<'b>, String> {
        let number = |at: usize| bytes.get(at..at + 4).map(bytemuck::pod_read_unaligned::<u32>);
        let (true, Some(format), Some(len)) = (bytes.starts_with(MAGIC), number(8), number(12)) else {
            return Err("it is not a file of rac's tables".into());
        };
        if format != FORMAT {
            return Err(format!("its tables have format {format}, and this rac reads format {FORMAT}"));
        }
        let end = LABEL_START + len as usize;
        let text = bytes.get(LABEL_START..end).filter(|_| end.is_multiple_of(8)).and_then(|it| str::from_utf8(it).ok());
        let mut lines = text.unwrap_or("").split('\n');
        let [Some(version), Some(target), Some(architectures)] = std::array::from_fn(|_| lines.next()) else {
            return Err("its header is damaged".into());
        };
        Ok(Label { version, target, architectures, end })
    }
}

#[derive(Clone, Copy)]
pub struct TableFile(pub(super) &'static [u8]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// Padded with zero bytes.
    name: [u8; 24],
    offset: u32,
    len: u32,
}

impl TableFile {
    pub(super) const EMPTY: TableFile = TableFile(&[]);

    /// A copy of `bytes` that is never freed, if they are all that the extractor wrote. Nothing else is checked later.
    pub fn checked(bytes: &[u8]) -> Result<TableFile, String> {
        let label = Label::read(bytes)?;
        let mut words = vec![0_u64; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        let mix = |state: u64, word: &u64| (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let (header, body) = words.split_at(LABEL_START / 8);
        if bytes.len() <= label.end || header[2] != body.iter().fold((bytes.len() - LABEL_START) as u64, mix) {
            return Err("it is damaged or cut short: its checksum is wrong".into());
        }
        Ok(TableFile(bytemuck::cast_slice(words.leak())))
    }

    pub fn label(self) -> Label<'static> {
        Label::read(self.0).expect("the file is built in, or has been checked")
    }

    /// A section that the extractor did not write is empty.
    pub(super) fn section<Record: Pod>(self, name: &str) -> &'static [Record] {
        self.part(name, "")
    }

    pub(super) fn names(self, name: &str) -> Names {
        match self.part(name, ".ends") {
            [] => Names { text: &[], ends: &[0], slots: &[u16::MAX] },
            ends => Names { text: self.part(name, ".text"), ends, slots: self.part(name, ".slots") },
        }
    }

    fn part<Record: Pod>(self, name: &str, suffix: &str) -> &'static [Record] {
        let mut padded = [0; 24];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        padded[name.len()..][..suffix.len()].copy_from_slice(suffix.as_bytes());
        let directory = &self.0[LABEL_START + *bytemuck::from_bytes::<u32>(&self.0[12..16]) as usize..];
        let count = *bytemuck::from_bytes::<u64>(&directory[..8]) as usize;
        let entries: &[Entry] = bytemuck::cast_slice(&directory[8..][..count * size_of::<Entry>()]);
        let entry = entries.iter().find(|entry| entry.name[0] == padded[0] && entry.name == padded);
        entry.map_or(&[], |entry| bytemuck::cast_slice(&self.0[entry.offset as usize..][..entry.len as usize]))
    }
}

/// Lists by small keys: how many keys there are, where the list of each starts or zero, and then each after its length.
#[derive(Clone, Copy)]
pub struct Lists(pub &'static [u16]);

impl Lists {
    pub fn get(self, key: usize) -> Option<&'static [u16]> {
        let (&count, starts) = self.0.split_first()?;
        let start = usize::from(*starts[..count.into()].get(key).filter(|&&start| start != 0)?);
        Some(&self.0[start + 1..][..self.0[start].into()])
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

    #[inline]
    pub fn bytes(&self, number: usize) -> &'static [u8] {
        &self.text[self.ends[number] as usize..self.ends[number + 1] as usize]
    }

    /// `N` bytes that start with the name, and its length, if there is such a name and it is no longer. Copying a fixed
    /// number of bytes is several times quicker.
    #[inline]
    pub fn padded<const N: usize>(&self, number: usize) -> Option<(&'static [u8; N], usize)> {
        let &[start, end] = self.ends.get(number..number + 2)? else { return None };
        let length = (end - start) as usize;
        Some((self.text.get(start as usize..)?.first_chunk()?, length)).filter(|_| length <= N)
    }

    /// What follows name `number`, if `text` starts with that.
    #[inline(always)]
    pub fn strip<'t>(&self, number: usize, text: &'t [u8]) -> Option<&'t [u8]> {
        let name = self.bytes(number);
        text.split_at_checked(name.len()).filter(|(start, _)| is_same(name, start)).map(|(_, rest)| rest)
    }

    pub fn get(&self, number: usize) -> &'static str {
        std::str::from_utf8(self.bytes(number)).expect("LLVM's names are ASCII")
    }

    pub fn iter(self) -> impl Iterator<Item = &'static str> {
        (0..self.count()).map(move |number| self.get(number))
    }

    /// A copy, which is never freed, in which name `n` is this one's name `order[n]`. The numbers past this one's stand
    /// for `more`, which can be printed but not found.
    pub(super) fn reordered(&self, order: &[u16], more: &[&str]) -> Names {
        let (mut text, mut ends, mut numbers) = (Vec::new(), vec![0], vec![0; order.len()]);
        for (number, &old) in (0..).zip(order) {
            let added = usize::from(old).checked_sub(self.count());
            text.extend(added.map_or_else(|| self.bytes(old.into()), |index| more[index].as_bytes()));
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
        let mut slot = hash as usize;
        loop {
            let number = self.slots[slot & (self.slots.len() - 1)];
            if number == u16::MAX {
                return None;
            }
            if is_same(self.bytes(number.into()), name) {
                return Some(number);
            }
            slot += 1;
        }
    }
}

/// Names are short, so a call of `memcmp` would cost more than the comparison.
#[inline(always)]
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
