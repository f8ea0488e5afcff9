//! Many lists in one vector, for a walk that adds to all of them at once.

const NONE: u32 = u32::MAX;

pub struct Chains<T> {
    /// By list: its last entry.
    last: Vec<u32>,
    /// Each with the entry before it in its list.
    entries: Vec<(T, u32)>,
}

impl<T: Copy> Chains<T> {
    pub fn new(lists: usize) -> Chains<T> {
        Chains { last: vec![NONE; lists], entries: Vec::with_capacity(lists) }
    }

    #[inline]
    pub fn push(&mut self, list: usize, item: T) {
        self.entries.push((item, std::mem::replace(&mut self.last[list], self.entries.len() as u32)));
    }

    /// The last comes first.
    #[inline]
    pub fn of(&self, list: usize) -> impl Iterator<Item = T> {
        let mut next = self.last[list];
        std::iter::from_fn(move || {
            let &(item, before) = self.entries.get(next as usize)?;
            next = before;
            Some(item)
        })
    }
}
