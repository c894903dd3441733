//! One instruction's line, from its PC on.

use arrayvec::ArrayVec;
use std::ops::Range;
use std::str::{FromStr, SplitAsciiWhitespace};

#[derive(Default)]
pub struct Line<'a> {
    pub pc: u64,
    pub mask: u32,
    pub opcode: &'a str,
    pub writes: Registers,
    pub reads: Registers,
    /// Of the results and the sources, with the constant ones that those two lists leave out.
    pub register_counts: [u32; 2],
    /// One for each active lane, if it accesses memory.
    pub addresses: ArrayVec<u64, { crate::WARP_SIZE }>,
    pub bulk: Option<Bulk>,
    /// As many as the tracer writes: none, one or two.
    pub immediates: ArrayVec<u64, 2>,
    /// Of the first register in the first active lane, where version 6 gives it.
    pub first_value: Option<u32>,
}

/// What the tensor memory accelerator moves for one instruction.
pub struct Bulk {
    pub mbarrier: u64,
    /// The bytes in global memory. The tracer loses the address of a lone element.
    pub ranges: Option<Vec<Range<u64>>>,
}

pub type Registers = ArrayVec<u32, 16>;
/// Each method's error is what it expected.
#[derive(Clone)]
pub struct Fields<'a>(pub SplitAsciiWhitespace<'a>);
type Parsed<T> = Result<T, &'static str>;

/// RZ, which holds nothing. Uniform registers and predicates are numbered after it.
pub const ZERO: u32 = 255;
pub const REGISTERS: u32 = 352;
const MAX_ADDRESS: u64 = 1 << 55;
/// Several times the shared memory that a bulk copy must fit.
const MAX_BULK_BYTES: u64 = 1 << 20;

impl<'a> Fields<'a> {
    pub fn number<T: FromStr>(&mut self, what: &'static str) -> Parsed<T> {
        self.parse(what, |text| text.parse().ok())
    }

    pub fn line(mut self) -> Parsed<Line<'a>> {
        let mut line = Line {
            pc: self.parse("a PC", |text| u64::from_str_radix(text, 16).ok())?,
            mask: self.parse("a mask", |text| u32::from_str_radix(text, 16).ok())?,
            ..Line::default()
        };
        line.register_counts[0] = self.registers(&mut line.writes)?;
        let opcode = self.0.next().filter(|text| text.starts_with(char::is_alphabetic));
        line.opcode = opcode.ok_or("an opcode")?;
        line.register_counts[1] = self.registers(&mut line.reads)?;
        // With an older tracer, only the bytes and an immediate follow.
        if line.opcode.get(1..5) == Some("GMMA") && self.0.clone().nth(2).is_some() {
            self.number::<u8>("whether it ends a group")?;
        }
        let bytes = self.number::<u32>("the bytes of an access")?;
        // An older tracer gives no mbarrier, nor what follows it.
        if line.opcode.starts_with('U') && self.0.clone().next().is_some_and(is_hexadecimal) {
            line.bulk = Some(self.bulk(bytes.into())?);
        } else if bytes != 0 && line.mask == 0 {
            return Ok(line);
        } else if bytes != 0 {
            self.addresses(&mut line)?;
        }
        self.ending(&mut line)?;
        self.0.next().map_or(Ok(line), |_| Err("the end of the line"))
    }

    fn registers(&mut self, registers: &mut Registers) -> Parsed<u32> {
        let count = self.number("a count of registers")?;
        for _ in 0..count {
            let number = self.parse("a register", register)?;
            if number != ZERO {
                registers.try_push(number).map_err(|_| "at most 16 registers")?;
            }
        }
        Ok(count)
    }

    /// Mode 0 lists them, mode 1 gives a stride, and mode 2 gives each one's distance from the last.
    fn addresses(&mut self, line: &mut Line<'_>) -> Parsed<()> {
        const ADDRESS: &str = "an address below 2^55 for each active lane";
        let mode = self.parse("address mode 0, 1 or 2", |text| {
            text.parse::<u8>().ok().filter(|&mode| mode < 3)
        })?;
        let mut addr = self.parse(ADDRESS, address)?;
        let stride = if mode == 1 { self.number("a stride")? } else { 0 };
        line.addresses.push(addr);
        for _ in 1..line.mask.count_ones() {
            addr = match mode {
                0 => self.parse(ADDRESS, address)?,
                1 => moved(addr, stride).ok_or(ADDRESS)?,
                _ => moved(addr, self.number(ADDRESS)?).ok_or(ADDRESS)?,
            };
            line.addresses.push(addr);
        }
        Ok(())
    }

    /// Mode 3 lists the elements' addresses, and mode 4 gives each one's distance from the last.
    fn bulk(&mut self, element_bytes: u64) -> Parsed<Bulk> {
        const ADDRESS: &str = "an address below 2^55 for each element";
        let mbarrier = self.parse("an mbarrier's address", address)?;
        if self.number::<u8>("whether it is a multicast")? != 0 {
            self.parse("a mask of thread blocks", address)?;
        }
        self.number::<u64>("the bytes of a bulk copy")?;
        self.number::<u64>("the bytes that are out of bounds")?;
        let mode = self.parse("address mode 3 or 4", |text| {
            text.parse::<u8>().ok().filter(|mode| [3, 4].contains(mode))
        })?;
        let base = (mode == 4).then(|| self.parse(ADDRESS, address)).transpose()?;
        let elements = u64::from(self.number::<u32>("a count of elements")?);
        if elements * element_bytes > MAX_BULK_BYTES {
            return Err("a bulk copy of at most 1 MiB");
        }
        // A copy within shared memory counts its elements too, and gives no address.
        let is_listed = self.0.clone().next().is_some_and(is_hexadecimal);
        if elements > 0 && base.map_or(!is_listed, |base| base == 0) {
            return Ok(Bulk { mbarrier, ranges: None });
        }
        let (mut ranges, mut addr) = (Vec::<Range<u64>>::new(), 0);
        for element in 0..elements {
            addr = match base {
                None => self.parse(ADDRESS, address)?,
                Some(base) if element == 0 => base,
                Some(_) => moved(addr, self.number(ADDRESS)?).ok_or(ADDRESS)?,
            };
            match ranges.last_mut() {
                Some(last) if last.end == addr => last.end += element_bytes,
                _ => ranges.push(addr..addr + element_bytes),
            }
        }
        Ok(Bulk { mbarrier, ranges: Some(ranges) })
    }

    /// The immediates, and in version 6 `NoVal`, or `Val` and the registers' values.
    fn ending(&mut self, line: &mut Line<'_>) -> Parsed<()> {
        while let Some(text) = self.0.next() {
            match text {
                "NoVal" => break,
                "Val" => return self.values(line),
                _ => {
                    let number = text.parse::<i64>().map(|it| it as u64).or_else(|_| text.parse());
                    let number = number.map_err(|_| "an immediate")?;
                    line.immediates.try_push(number).map_err(|_| "the end of the line")?;
                }
            }
        }
        Ok(())
    }

    fn values(&mut self, line: &mut Line<'_>) -> Parsed<()> {
        const VALUES: &str = "1 or 32 values for each register";
        for _ in 0..line.register_counts.iter().sum() {
            let count = self.number(VALUES).ok().filter(|count| [1, 32].contains(count));
            let count: u32 = count.ok_or(VALUES)?;
            for lane in 0..count {
                let value = self.parse(VALUES, |text| u64::from_str_radix(text, 16).ok())?;
                if count == 1 || lane == line.mask.trailing_zeros() {
                    line.first_value.get_or_insert(value as u32);
                }
            }
        }
        Ok(())
    }

    fn parse<T>(&mut self, what: &'static str, parse: impl Fn(&str) -> Option<T>) -> Parsed<T> {
        self.0.next().and_then(parse).ok_or(what)
    }
}

pub fn address(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    u64::from_str_radix(digits, 16).ok().filter(|&addr| addr < MAX_ADDRESS)
}

fn moved(addr: u64, distance: i64) -> Option<u64> {
    addr.checked_add_signed(distance).filter(|&addr| addr < MAX_ADDRESS)
}

fn is_hexadecimal(text: &str) -> bool {
    text.starts_with("0x")
}

fn register(text: &str) -> Option<u32> {
    // Each file's last register is a constant.
    let files = [("R", 0, ZERO), ("UR", 256, 63), ("P", 320, 7), ("UP", 336, 7)];
    files.into_iter().find_map(|(prefix, first, constant)| match text.strip_prefix(prefix)? {
        "Z" | "T" => Some(ZERO),
        digits => digits
            .parse::<u8>()
            .ok()
            .map(|n| if u32::from(n) >= constant { ZERO } else { first + u32::from(n) }),
    })
}
