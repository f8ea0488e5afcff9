//! One list for each of a range of keys, all in one allocation.

use std::ops::{Index, IndexMut, Range};

pub struct Buckets<T> {
    /// The items of key `n` are `items[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Buckets<T> {
    /// Items with the same key keep their order.
    pub fn new(key_count: usize, pairs: impl DoubleEndedIterator<Item = (usize, T)> + Clone) -> Buckets<T> {
        let mut starts = vec![0_u32; key_count + 1];
        for (key, _) in pairs.clone() {
            starts[key] += 1;
        }
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = pairs.clone().next().map_or(Vec::new(), |(_, item)| vec![item; starts[key_count] as usize]);
        for (key, item) in pairs.rev() {
            starts[key] -= 1;
            items[starts[key] as usize] = item;
        }
        Buckets { starts, items }
    }

    fn range(&self, key: usize) -> Range<usize> {
        self.starts[key] as usize..self.starts[key + 1] as usize
    }
}

impl<T: Copy> Index<usize> for Buckets<T> {
    type Output = [T];

    fn index(&self, key: usize) -> &[T] {
        &self.items[self.range(key)]
    }
}

impl<T: Copy> IndexMut<usize> for Buckets<T> {
    fn index_mut(&mut self, key: usize) -> &mut [T] {
        let range = self.range(key);
        &mut self.items[range]
    }
}
