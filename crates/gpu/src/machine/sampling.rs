//! Which of a program's calls are counted. The others only warm the machine.

use crate::params::ReportParams;
use engine::config::ConfigError;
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
        let (mut inside, mut number, mut instructions) = (!has_start, 0, [0.0; 2]);
        let mut windows: Vec<Range<usize>> = Vec::new();
        for (index, event) in trace.events.iter().enumerate() {
            let mut is_counted = inside && !picks;
            match event {
                HostEvent::BeginRegion => inside = true,
                HostEvent::EndRegion => inside = !params.region,
                HostEvent::Launch(launch) => {
                    number += 1;
                    is_counted = inside
                        && params
                            .kernels
                            .split('|')
                            .any(|part| launch.kernel.contains(part.trim()))
                        && (launches.is_empty()
                            || launches.iter().any(|range| range.contains(&number)));
                    instructions[usize::from(is_counted)] += launch.warp_instructions as f64;
                }
                _ => {}
            }
            match windows.last_mut() {
                Some(last) if is_counted && last.end == index => last.end += 1,
                _ => windows.extend(is_counted.then_some(index..index + 1)),
            }
        }
        let [left_out, counted] = instructions;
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
