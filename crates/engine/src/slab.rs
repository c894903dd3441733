use std::ops::{Index, IndexMut};

const NONE: u32 = u32::MAX;

/// Values in reusable numbered slots, so that nothing is allocated for each request.
#[derive(Clone, Debug)]
pub struct Slab<T> {
    slots: Vec<Slot<T>>,
    free: u32,
    len: usize,
}

/// A first-in first-out list of a slab's slots. A slot is in one chain at a time.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    head: u32,
    tail: u32,
}

/// The same, but last in, first out, and half the size.
#[derive(Clone, Copy, Debug)]
pub struct Stack(u32);

#[derive(Clone, Debug)]
struct Slot<T> {
    value: T,
    next: u32,
}

impl<T: Copy> Slab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        self.len += 1;
        let (index, slot) = (self.free, Slot { value, next: NONE });
        if let Some(vacant) = self.slots.get_mut(index as usize) {
            self.free = std::mem::replace(vacant, slot).next;
            return index;
        }
        self.slots.push(slot);
        self.slots.len() as u32 - 1
    }

    #[inline]
    pub fn remove(&mut self, index: u32) -> T {
        self.len -= 1;
        let slot = &mut self.slots[index as usize];
        slot.next = std::mem::replace(&mut self.free, index);
        slot.value
    }

    #[inline]
    pub fn prefetch(&self, index: u32) {
        self.slots.get(index as usize).into_iter().for_each(crate::prefetch);
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn push(&mut self, chain: &mut Chain, index: u32) {
        self.slots[index as usize].next = NONE;
        match chain.head {
            NONE => chain.head = index,
            _ => self.slots[chain.tail as usize].next = index,
        }
        chain.tail = index;
    }

    #[inline]
    pub fn pop(&self, chain: &mut Chain) -> Option<u32> {
        let index = chain.front()?;
        chain.head = self.slots[index as usize].next;
        Some(index)
    }

    #[inline]
    pub fn stack(&mut self, stack: &mut Stack, index: u32) {
        self.slots[index as usize].next = std::mem::replace(&mut stack.0, index);
    }

    #[inline]
    pub fn unstack(&self, stack: &mut Stack) -> Option<u32> {
        let next = self.slots.get(stack.0 as usize)?.next;
        Some(std::mem::replace(&mut stack.0, next))
    }
}

impl Default for Stack {
    fn default() -> Self {
        Self(NONE)
    }
}

impl Chain {
    #[inline]
    pub fn front(&self) -> Option<u32> {
        (self.head != NONE).then_some(self.head)
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: NONE, len: 0 }
    }
}

impl Default for Chain {
    fn default() -> Self {
        Self { head: NONE, tail: NONE }
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;
    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.slots[index as usize].value
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.slots[index as usize].value
    }
}
