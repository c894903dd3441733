use rustc_hash::FxHashMap;
use std::sync::Arc;

const GROUP: u64 = 64;

/// An array with 2^64 elements that costs only what is set. Clones share what neither has changed.
#[derive(Clone, Debug)]
pub struct Sparse<T> {
    groups: FxHashMap<u64, Arc<[Option<T>; GROUP as usize]>>,
}

impl<T: Copy> Sparse<T> {
    #[inline]
    pub fn get(&self, index: u64) -> Option<T> {
        self.groups.get(&(index / GROUP))?[(index % GROUP) as usize]
    }

    #[inline]
    pub fn slot(&mut self, index: u64) -> &mut Option<T> {
        let group =
            self.groups.entry(index / GROUP).or_insert_with(|| Arc::new([None; GROUP as usize]));
        &mut Arc::make_mut(group)[(index % GROUP) as usize]
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self { groups: FxHashMap::default() }
    }
}
