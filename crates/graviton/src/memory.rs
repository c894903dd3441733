use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Bytes that cost only their pages that are not all zero. Clones share what neither has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    page: u64,
    pages: BTreeMap<u64, Arc<[u8]>>,
}

impl Memory {
    pub fn new(page: u64) -> Self {
        Self { page, pages: BTreeMap::new() }
    }

    /// The page that holds `addr`, unless it is all zero.
    pub fn page(&self, addr: u64) -> Option<&Arc<[u8]>> {
        self.pages.get(&(addr / self.page))
    }

    pub fn set_page(&mut self, addr: u64, bytes: Option<Arc<[u8]>>) {
        match bytes {
            Some(bytes) => self.pages.insert(addr / self.page, bytes),
            None => self.pages.remove(&(addr / self.page)),
        };
    }

    pub fn read(&self, addr: u64, into: &mut [u8]) {
        for (at, part) in pieces(self.page, addr, into.len()) {
            let into = &mut into[part];
            match self.page(at) {
                Some(page) => {
                    into.copy_from_slice(&page[(at % self.page) as usize..][..into.len()])
                }
                None => into.fill(0),
            }
        }
    }

    pub fn write(&mut self, addr: u64, bytes: &[u8]) {
        for (at, part) in pieces(self.page, addr, bytes.len()) {
            let (bytes, number) = (&bytes[part], at / self.page);
            let zeroes = is_zero(bytes);
            if zeroes && !self.pages.contains_key(&number) {
                continue;
            }
            let blank = || vec![0; self.page as usize].into();
            let page = Arc::make_mut(self.pages.entry(number).or_insert_with(blank));
            page[(at % self.page) as usize..][..bytes.len()].copy_from_slice(bytes);
            if zeroes && is_zero(page) {
                self.pages.remove(&number);
            }
        }
    }

    pub fn word(&self, addr: u64) -> u64 {
        let mut bytes = [0; 8];
        self.read(addr, &mut bytes);
        u64::from_le_bytes(bytes)
    }
}

/// Splits `length` bytes at page boundaries: each piece's address, and its place among the bytes.
pub fn pieces(page: u64, addr: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = addr.wrapping_add(done as u64);
        let start = done;
        done += (length - done).min((page - at % page) as usize);
        (done > start).then_some((at, start..done))
    })
}

fn is_zero(bytes: &[u8]) -> bool {
    let (words, rest) = bytes.as_chunks::<16>();
    words.iter().all(|word| *word == [0; 16]) && rest.iter().all(|&byte| byte == 0)
}
