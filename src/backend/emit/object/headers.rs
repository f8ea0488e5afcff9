//! What the `object` crate cannot write, put into the finished file: links between sections, and groups that are no
//! comdats.

use object::LittleEndian;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::pod::{from_bytes, slice_from_bytes_mut};

#[derive(Default)]
pub struct Amendments {
    /// Pairs of a section and the one that it is linked to, each by its place among those that were added.
    pub links: Vec<(usize, usize)>,
    /// For each group, in the order in which they were added.
    pub is_comdat: Vec<bool>,
}

impl Amendments {
    pub fn apply(&self, file: &mut [u8]) {
        const WRITTEN: &str = "the file was just written";
        let (header, _) = from_bytes::<FileHeader64<LittleEndian>>(file).expect(WRITTEN);
        let start = header.e_shoff.get(LittleEndian) as usize;
        // The table ends the file. Its length is not in the header if there are very many sections.
        let (contents, table) = file.split_at_mut(start);
        let count = table.len() / size_of::<SectionHeader64<LittleEndian>>();
        let (headers, _) = slice_from_bytes_mut::<SectionHeader64<LittleEndian>>(table, count).expect(WRITTEN);
        let kind = |index: usize| headers[index].sh_type.get(LittleEndian);
        let groups = (1..count).filter(|&index| kind(index) == elf::SHT_GROUP);
        for (index, _) in groups.zip(&self.is_comdat).filter(|&(_, &is_comdat)| !is_comdat) {
            let flags = headers[index].sh_offset.get(LittleEndian) as usize;
            contents[flags..flags + 4].fill(0);
        }
        let added: Vec<usize> = (1..count).filter(|&it| ![elf::SHT_GROUP, elf::SHT_RELA].contains(&kind(it))).collect();
        for &(from, to) in &self.links {
            headers[added[from]].sh_link.set(LittleEndian, added[to] as u32);
        }
    }
}
