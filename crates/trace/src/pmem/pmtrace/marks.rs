//! Works out from a recording's marks where its trace begins, and its regions of interest.

use super::log::{Mark, MarkKind};

/// A position in each stream.
pub type Cut = Vec<u64>;

const OUT_OF_TURN: &str =
    "SEALSIM_ROI_BEGIN and SEALSIM_ROI_END must alternate, and one thread marks for all";

pub struct Bounds {
    pub begin: Cut,
    /// Where each region begins, and then where it ends.
    pub regions: Vec<Cut>,
}

impl Bounds {
    pub fn of(mut marks: Vec<Mark>, ends: &Cut, set_up: Option<&str>) -> Result<Self, String> {
        marks.sort_by_key(|mark| mark.order);
        let mut now = vec![0; ends.len()];
        let mut bounds = Self { begin: now.clone(), regions: Vec::new() };
        // The regions' cuts before the end of set-up, and that end.
        let mut skipped: Option<(usize, Cut)> = None;
        for Mark { kind, positions, .. } in marks {
            for ((at, position), end) in now.iter_mut().zip(positions).zip(ends) {
                *at = position.clamp(*at, *end);
            }
            let is_outside = bounds.regions.len().is_multiple_of(2);
            match kind {
                MarkKind::TraceBegin => {
                    bounds = Self { begin: now.clone(), regions: Vec::new() };
                    skipped = skipped.map(|_| (0, now.clone()));
                }
                MarkKind::SetUpEnd => {
                    _ = skipped.get_or_insert((bounds.regions.len(), now.clone()))
                }
                _ if is_outside == (kind == MarkKind::RoiBegin) => bounds.regions.push(now.clone()),
                _ => return Err(OUT_OF_TURN.into()),
            }
        }
        match (set_up, skipped) {
            (Some(name), Some((passed, cut))) => bounds.skip(passed, cut, name)?,
            (Some(name), None) => return Err(never_reached(name)),
            (None, _) => {}
        }
        if !bounds.regions.len().is_multiple_of(2) {
            bounds.regions.push(ends.clone());
        }
        Ok(bounds)
    }

    fn skip(&mut self, passed: usize, cut: Cut, name: &str) -> Result<(), String> {
        let is_measuring = self.regions.is_empty() || !passed.is_multiple_of(2);
        self.regions.splice(..passed, is_measuring.then_some(cut));
        if self.regions.is_empty() {
            return Err(format!("no region of interest is left after {name}"));
        }
        Ok(())
    }
}

fn never_reached(name: &str) -> String {
    format!(
        "the run has no whole call of a function named {name}; it needs a symbol, so it must not \
         be inlined or stripped"
    )
}
