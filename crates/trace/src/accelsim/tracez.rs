//! Unpacks a `.tracez` file into a grouped one's text, line for line as Accel-Sim's `traceDsm` does.
//!
//! The layout is that of the tracer's `tracez_format.h`. Numbers are little-endian, and have 32 bits
//! unless they are offsets.
//!
//! - The header's text, and a NUL.
//! - The size of a zstd dictionary, the usual lines in a chunk, and the dictionary.
//! - For each warp: its lines and its chunks, then each chunk's size and zstd frame.
//! - The index: the blocks. For each: x, y and z, its cluster's, its own in the cluster, its rank
//!   and its warps. For each of those: its lines, its chunks, its offset and each chunk's lines.
//! - The index's offset.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;
use zstd::stream::raw::{Decoder, Operation};

pub struct Unpacker {
    index: Take<BufReader<File>>,
    /// Its limit is the end of the current chunk.
    chunk: Take<BufReader<File>>,
    decoder: Decoder<'static>,
    is_in_chunk: bool,
    /// The lines that come before the next chunk's.
    text: VecDeque<u8>,
    /// What is left of the file, of the open block and of the current warp.
    blocks: u32,
    warps: Option<std::ops::Range<u32>>,
    chunks: u32,
    /// Of the warps' part. Counting it stops an index from naming the same bytes without end.
    unread_bytes: u64,
}

const MAX_HEADER_BYTES: u64 = 1 << 20;
/// Sixteen times what Accel-Sim writes.
const MAX_DICTIONARY_BYTES: u32 = 1 << 20;
const OFFSET_BYTES: u64 = 8;
const NUMBER_BYTES: u64 = 4;

impl Unpacker {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut data = BufReader::new(File::open(path)?);
        let mut header = Vec::new();
        data.by_ref().take(MAX_HEADER_BYTES).read_until(0, &mut header)?;
        if header.pop() != Some(0) || !header.starts_with(b"-") {
            return Err(io::Error::other("it does not start with a .tracez file's header"));
        }
        let [dictionary_bytes, _] = numbers(&mut data)?;
        if dictionary_bytes > MAX_DICTIONARY_BYTES {
            return Err(damaged("its dictionary is larger than 1 MiB"));
        }
        let mut dictionary = vec![0; dictionary_bytes as usize];
        data.read_exact(&mut dictionary).map_err(|_| damaged("it ends within its dictionary"))?;
        let decoder = Decoder::with_dictionary(&dictionary);

        let data_start = data.stream_position()?;
        let mut index = BufReader::new(File::open(path)?);
        let index_end = index.seek(SeekFrom::End(-(OFFSET_BYTES as i64)))?;
        let index_start = offset(&mut index)?;
        if !(data_start..index_end).contains(&index_start) {
            return Err(damaged("it does not end with the place of its index"));
        }
        index.seek(SeekFrom::Start(index_start))?;
        let mut index = index.take(index_end - index_start);
        let [blocks] = numbers(&mut index)?;
        Ok(Self {
            index,
            chunk: data.take(0),
            decoder: decoder.map_err(damaged)?,
            is_in_chunk: false,
            text: header.into(),
            blocks,
            warps: None,
            chunks: 0,
            unread_bytes: index_start - data_start,
        })
    }

    /// Moves to what follows in the index, and tells whether anything does.
    fn advance(&mut self) -> io::Result<bool> {
        if self.chunks > 0 {
            self.begin_chunk()?;
        } else if let Some(warp) = self.warps.as_mut().and_then(Iterator::next) {
            self.begin_warp(warp)?;
        } else if self.warps.take().is_some() {
            self.text.extend(b"\n#END_TB\n");
        } else if self.blocks > 0 {
            self.begin_block()?;
        } else if self.index.limit() > 0 {
            return Err(damaged("its index goes on after the last block"));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn begin_block(&mut self) -> io::Result<()> {
        self.blocks -= 1;
        self.text.extend(b"\n#BEGIN_TB\n\n");
        for key in ["thread block", "cluster id", "cluster cta"] {
            let [x, y, z] = numbers(&mut self.index)?;
            writeln!(self.text, "{key} = {x},{y},{z}")?;
        }
        let [rank, warps] = numbers(&mut self.index)?;
        self.warps = Some(0..warps);
        writeln!(self.text, "cluster rank = {rank}")
    }

    fn begin_warp(&mut self, warp: u32) -> io::Result<()> {
        let [lines, chunks] = numbers(&mut self.index)?;
        let start = offset(&mut self.index)?;
        self.claim(2 * NUMBER_BYTES)?;
        let data = self.chunk.get_mut();
        if data.seek(SeekFrom::Start(start)).is_err() || numbers(data)? != [lines, chunks] {
            return Err(damaged("its index does not match a warp"));
        }
        self.chunks = chunks;
        writeln!(self.text, "\nwarp = {warp}\ninsts = {lines}")
    }

    fn begin_chunk(&mut self) -> io::Result<()> {
        let [_lines] = numbers(&mut self.index)?;
        let [bytes] = numbers(self.chunk.get_mut())?;
        self.claim(NUMBER_BYTES + u64::from(bytes))?;
        self.chunk.set_limit(bytes.into());
        self.chunks -= 1;
        self.is_in_chunk = true;
        Ok(())
    }

    fn claim(&mut self, bytes: u64) -> io::Result<()> {
        let left = self.unread_bytes.checked_sub(bytes);
        self.unread_bytes = left.ok_or_else(|| damaged("its warps need more bytes than it has"))?;
        Ok(())
    }

    fn unpack(&mut self, text: &mut [u8]) -> io::Result<usize> {
        let step = self.decoder.run_on_buffers(self.chunk.fill_buf()?, text).map_err(damaged)?;
        self.chunk.consume(step.bytes_read);
        if step.remaining == 0 && self.chunk.limit() == 0 {
            self.is_in_chunk = false;
            self.text.push_back(b'\n');
        } else if step.bytes_read + step.bytes_written == 0 {
            return Err(damaged("a chunk ends within its zstd frame"));
        }
        Ok(step.bytes_written)
    }
}

impl Read for Unpacker {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        while self.text.is_empty() {
            if self.is_in_chunk {
                if let bytes @ 1.. = self.unpack(text)? {
                    return Ok(bytes);
                }
            } else if !self.advance()? {
                break;
            }
        }
        self.text.read(text)
    }
}

fn numbers<const N: usize>(from: &mut impl Read) -> io::Result<[u32; N]> {
    let mut bytes = [[0; NUMBER_BYTES as usize]; N];
    from.read_exact(bytes.as_flattened_mut()).map_err(|_| damaged("a part of it ends too soon"))?;
    Ok(bytes.map(u32::from_le_bytes))
}

fn offset(from: &mut impl Read) -> io::Result<u64> {
    numbers(from).map(|[low, high]| u64::from(high) << 32 | u64::from(low))
}

fn damaged(evidence: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the file is cut short or damaged: {evidence}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use zstd::bulk::Compressor;

    #[test]
    fn chunks_are_unpacked_with_the_dictionary_through_a_buffer_of_any_size() {
        let dictionary = "0010 ffffffff 1 R4 IMAD.WIDE 3 R0 R5 R2 0 0 0 NoVal";
        let chunks = [[dictionary; 3].join("\n"), dictionary.into()];
        let words = |all: &[usize]| all.iter().flat_map(|&it| (it as u32).to_le_bytes()).collect();
        let mut parts: Vec<Vec<u8>> =
            vec![b"-a = 1\n\0".into(), words(&[dictionary.len(), 3]), dictionary.into()];
        let warp_start = parts.concat().len();
        parts.push(words(&[4, 2]));
        let mut compressor = Compressor::with_dictionary(3, dictionary.as_bytes()).unwrap();
        for chunk in &chunks {
            let frame = compressor.compress(chunk.as_bytes()).unwrap();
            assert!(zstd::decode_all(&frame[..]).is_err());
            parts.extend([words(&[frame.len()]), frame]);
        }
        let index_start = parts.concat().len();
        parts.push(words(&[1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1]));
        parts.push(words(&[4, 2, warp_start, 0, 3, 1, index_start, 0]));
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&parts.concat()).unwrap();

        let expected = format!(
            "-a = 1\n\n#BEGIN_TB\n\nthread block = 1,2,3\ncluster id = 4,5,6\ncluster cta = 7,8,9\n\
             cluster rank = 10\n\nwarp = 0\ninsts = 4\n{}\n\n#END_TB\n",
            chunks.join("\n")
        );
        for capacity in [1, 7, dictionary.len(), 4096] {
            let reader = BufReader::with_capacity(capacity, Unpacker::open(file.path()).unwrap());
            let text: String = reader.lines().map(|line| line.unwrap() + "\n").collect();
            assert_eq!(text, expected);
        }
    }
}
