//! The columns that come before an instruction's PC.

use super::header::KernelHeader;
use super::instruction::{Fields, Line};

#[derive(Default)]
pub struct Columns {
    /// How many a raw line has before its source line, once the first has shown that.
    raw: Option<usize>,
}

/// The numbers are 0 where the line lacks them.
pub struct Placed<'a> {
    pub block: [u32; 3],
    pub warp: u32,
    pub cluster_rank: u32,
    /// Absent for the markers that enclose one turn of a spin loop.
    pub line: Option<Line<'a>>,
}

/// The block's x, y and z, and the warp.
const PLAIN: usize = 4;
/// Accel-Sim 2.0 adds the cluster's x, y and z, the block's within it, and its rank.
const CLUSTERED: usize = PLAIN + 7;
/// `TOOL_TRACE_CORE` adds the SM and the warp's slot in it.
const CORE: usize = 2;
const MARKERS: [&str; 2] = [" REPLAY_START 0 0 0 0", " REPLAY_END 0 0 0 0"];

impl Columns {
    /// The error is what it expected.
    pub fn parse<'a>(
        &mut self,
        text: &'a str,
        header: &KernelHeader,
        is_raw: bool,
    ) -> Result<Placed<'a>, &'static str> {
        // A marker has neither a core's columns nor a source line.
        if MARKERS.iter().any(|marker| text.ends_with(marker)) {
            return place(
                &mut Fields(text.split_ascii_whitespace()),
                CLUSTERED * usize::from(is_raw),
            );
        }
        let parse = |count| parse(text, count, header.source_lines);
        if !is_raw {
            return parse(if header.version < 3 { PLAIN } else { 0 });
        }
        // Version 5 has had each of these layouts, and its header does not tell them apart.
        parse(*self.raw.get_or_insert_with(|| {
            let mut layouts = [PLAIN, CLUSTERED, PLAIN + CORE, CLUSTERED + CORE].into_iter();
            let usual = if header.version < 6 { PLAIN } else { CLUSTERED };
            layouts.find(|&count| parse(count).is_ok()).unwrap_or(usual)
        }))
    }
}

fn parse(text: &str, count: usize, source_lines: bool) -> Result<Placed<'_>, &'static str> {
    let mut fields = Fields(text.split_ascii_whitespace());
    let place = place(&mut fields, count)?;
    if source_lines {
        fields.number::<u32>("a source line")?;
    }
    Ok(Placed { line: Some(fields.line()?), ..place })
}

fn place<'a>(fields: &mut Fields<'_>, count: usize) -> Result<Placed<'a>, &'static str> {
    let mut numbers = [0; CLUSTERED + CORE];
    for number in &mut numbers[..count] {
        *number = fields.number("the numbers that give the block and the warp")?;
    }
    let [x, y, z, warp, .., cluster_rank, _, _] = numbers;
    Ok(Placed { block: [x, y, z], warp, cluster_rank, line: None })
}
