//! A trace's bytes, unpacked. Reading fails if the user interrupts it, or if they never end.

use crate::unpack::{BUFFER_BYTES, unpack};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

pub struct Input<'a> {
    plain: Box<dyn Read>,
    /// Shares its position with the file that `plain` reads.
    file: File,
    unpacked: u64,
    next_check: u64,
    /// The bytes that may be unpacked whatever the ratio.
    allowance: u64,
    most_ratio: u64,
    stop: &'a mut dyn FnMut() -> bool,
}

const BYTES_BETWEEN_CHECKS: u64 = 4 << 20;
/// More than any format takes.
const BYTES_PER_INSTRUCTION: u64 = 128;

impl<'a> Input<'a> {
    /// The file may unpack to `most_ratio` times its size, or to the instructions asked for.
    pub fn open(
        path: &Path,
        most_ratio: u64,
        instructions: Option<u64>,
        stop: &'a mut dyn FnMut() -> bool,
    ) -> io::Result<BufReader<Self>> {
        let file = File::open(path)?;
        let input = Self {
            plain: unpack(file.try_clone()?)?,
            file,
            unpacked: 0,
            next_check: BYTES_BETWEEN_CHECKS,
            allowance: instructions.unwrap_or(0).saturating_mul(BYTES_PER_INSTRUCTION),
            most_ratio,
            stop,
        };
        Ok(BufReader::with_capacity(BUFFER_BYTES, input))
    }

    fn check(&mut self) -> io::Result<()> {
        if (self.stop)() {
            return Err(io::Error::other("the import was interrupted"));
        }
        // A short file has the allowance of a whole buffer.
        let packed = self.file.stream_position()?.max(BUFFER_BYTES as u64);
        if self.unpacked > self.allowance.max(packed.saturating_mul(self.most_ratio)) {
            return Err(io::Error::other(format!(
                "the file unpacks to over {} times its size, so it only repeats itself; \
                 if that is meant, give --max-instructions",
                self.most_ratio
            )));
        }
        Ok(())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked >= self.next_check {
            self.next_check += BYTES_BETWEEN_CHECKS;
            self.check()?;
        }
        let bytes = self.plain.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the compressed file is cut short"),
            _ => error,
        })?;
        self.unpacked += bytes as u64;
        Ok(bytes)
    }
}
