//! Fields of up to 56 bits, at any bit offset in little-endian bytes.

#[inline]
pub fn get<const N: usize>(bytes: &[u8; N], offset: u32, bits: u32) -> u64 {
    let (start, shift) = window::<N>(offset);
    word(bytes, start) >> shift & mask(bits)
}

#[inline]
pub fn set<const N: usize>(bytes: &mut [u8; N], offset: u32, bits: u32, value: u64) {
    let (start, shift) = window::<N>(offset);
    let merged = word(bytes, start) & !(mask(bits) << shift) | (value & mask(bits)) << shift;
    bytes[start..start + 8].copy_from_slice(&merged.to_le_bytes());
}

/// The eight bytes that hold a field, and its position among them.
#[inline]
fn window<const N: usize>(offset: u32) -> (usize, u32) {
    let start = (offset as usize / 8).min(N - 8);
    (start, offset - 8 * start as u32)
}

#[inline]
fn word(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(bytes[start..].first_chunk().copied().unwrap_or_default())
}

#[inline]
fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}
