//! Which of a program's calls are counted. The others only warm the machine.

use crate::params::ReportParams;
use engine::config::ConfigError;
use std::collections::BTreeSet;
use std::ops::Range;
use trace::{HostEvent, Trace};

#[derive(Clone, Debug)]
pub struct Sample {
    /// The runs of events that are counted, in order.
    pub windows: Vec<Range<usize>>,
    /// The share of the program's warp instructions that they hold.
    pub fraction: f64,
    pub is_everything: bool,
}

impl Sample {
    pub fn of(trace: &Trace, params: &ReportParams) -> Result<Self, ConfigError> {
        let launches = params.launch_ranges()?;
        let picks = !params.kernels.is_empty() || !launches.is_empty();
        let has_start = params.region && trace.events.contains(&HostEvent::BeginRegion);
        let (mut in_region, mut number, mut instructions) = (!has_start, 0, [0.0; 2]);
        let mut windows: Vec<Range<usize>> = Vec::new();
        let mut open_ranges = u32::from(params.range.is_empty());
        let is_chosen = |name: &String| !name.is_empty() && *name == params.range;
        for (index, event) in trace.events.iter().enumerate() {
            let inside = in_region && open_ranges > 0;
            let mut is_counted = inside && !picks;
            let follows_counted = windows.last().is_some_and(|last| last.end == index);
            match event {
                HostEvent::BeginRegion => in_region = true,
                HostEvent::EndRegion => in_region = !params.region,
                HostEvent::BeginRange { name } if is_chosen(name) => open_ranges += 1,
                HostEvent::EndRange { name } if is_chosen(name) => {
                    open_ranges = open_ranges.saturating_sub(1);
                }
                HostEvent::Launch(launch) => {
                    number += 1;
                    is_counted = inside
                        && params
                            .kernels
                            .split('|')
                            .any(|part| launch.kernel.contains(part.trim()))
                        && (launches.is_empty()
                            || launches.iter().any(|range| range.contains(&number)));
                    is_counted |= follows_counted && launch.parent.is_some();
                    instructions[usize::from(is_counted)] += launch.warp_instructions as f64;
                }
                HostEvent::Resume { .. } => is_counted = follows_counted,
                _ => {}
            }
            match windows.last_mut() {
                Some(last) if is_counted && last.end == index => last.end += 1,
                _ => windows.extend(is_counted.then_some(index..index + 1)),
            }
        }
        let [left_out, counted] = instructions;
        if windows.is_empty() && !params.range.is_empty() && !picks && trace.is_whole {
            return Err(unknown_range(trace, &params.range));
        }
        if windows.is_empty() && picks {
            let kernels = format!(
                "sample.kernels='{}' and sample.launches='{}'",
                params.kernels, params.launches
            );
            return Err(ConfigError(format!(
                "{kernels} choose none of the program's {number} launches"
            )));
        }
        Ok(Self {
            is_everything: windows.first() == Some(&(0..trace.events.len())),
            windows,
            fraction: if left_out == 0.0 { 1.0 } else { counted / (counted + left_out) },
        })
    }
}

fn unknown_range(trace: &Trace, wanted: &str) -> ConfigError {
    const MOST_NAMED: usize = 10;
    let names = trace.events.iter().filter_map(|event| match event {
        HostEvent::BeginRange { name } => Some(format!("'{name}'")),
        _ => None,
    });
    let names: Vec<_> = BTreeSet::from_iter(names).into_iter().take(MOST_NAMED).collect();
    let known = if names.is_empty() { "none".into() } else { names.join(", ") };
    ConfigError(format!(
        "sample.range='{wanted}' chooses nothing; the program's NVTX ranges: {known}"
    ))
}
