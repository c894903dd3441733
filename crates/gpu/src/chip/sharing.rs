//! Replays kernels once for machines that differ only in how they protect calls and copies.
//!
//! A launch that runs alone depends only on the earlier launches, on the lines that copies have
//! passed through L2, on where pages lie and on DRAM's open rows. A follower checks that those are
//! its leader's, and then takes the leader's result. At any difference it has diverged.

use super::transcript::{CopiedLine, Entry, LaunchRecord, Passed, Transcript, TranscriptReader};
use super::{Chip, Outcome};
use crate::GpuError;
use crate::event::Event;
use crate::placement::pages;
use engine::OpenRows;
use secure::Suite;
use std::sync::Arc;
use units::{Cycles, Node, VirtAddr};

#[derive(Clone)]
pub enum Role {
    Leader(Transcript),
    Follower(TranscriptReader),
}

#[derive(Clone, Default)]
pub struct Sharing {
    role: Option<Role>,
    pub has_diverged: bool,
    /// Set once a TLB may hold other entries than the other machines' do.
    has_shot_down: bool,
    /// The last launch and its start, until the next use of memory shows that it had come to rest.
    launch: Option<(Arc<LaunchRecord>, Cycles)>,
}

impl Sharing {
    pub fn new(role: Role) -> Self {
        Self { role: Some(role), ..Self::default() }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.role.is_some()
    }

    /// A leader goes on alone.
    #[cold]
    pub fn end(&mut self) {
        self.has_diverged |= matches!(self.role.take(), Some(Role::Follower(_)));
        self.launch = None;
    }

    #[inline]
    pub(super) fn note_line(&mut self, line: CopiedLine, passed: Passed) {
        if let Some(Role::Leader(transcript)) = &mut self.role {
            transcript.push(Entry::Line(line, passed));
        }
    }

    fn record(&mut self) -> Option<(&mut LaunchRecord, Cycles)> {
        let (record, start) = self.launch.as_mut()?;
        matches!(self.role, Some(Role::Leader(_))).then(|| (Arc::make_mut(record), *start))
    }
}

impl<S: Suite> Chip<S> {
    /// Comes as a launch's first block would start. Tells whether a leader has run it instead.
    pub(super) fn share_launch(&mut self, place: u16) -> Result<bool, GpuError> {
        let is_taken = self.begin_shared(place).unwrap_or_else(|| {
            self.sharing.end();
            false
        });
        if self.sharing.has_diverged { Err(GpuError::Diverged) } else { Ok(is_taken) }
    }

    /// For a leader, as a launch's last block ends.
    pub(super) fn note_launch_end(&mut self) {
        let (now, extent) = (self.engine.now(), self.backing.placement.extent());
        let Some((record, start)) = self.sharing.record() else { return };
        record.duration = now - start;
        // An allocation meanwhile would come before or after the new pages by the host's timing.
        let own = record.new_pages.len() as u64 * units::PAGE;
        if own > 0 && extent != record.extent + own {
            self.sharing.end();
        }
    }

    /// For a follower, at the same time.
    pub(super) fn end_shared_launch(&mut self, place: u16) -> Outcome {
        let (record, _) = self.sharing.launch.clone().ok_or(GpuError::Diverged)?;
        if !record.new_pages.is_empty() && self.backing.placement.extent() != record.extent {
            return Err(GpuError::Diverged);
        }
        for &page in &record.new_pages {
            self.backing.placement.touch(page, Node::gpu(0));
        }
        self.engine.set_open_rows(&record.rows_after);
        for (count, &growth) in self.raw_counts().zip(&record.counts) {
            *count = count.wrapping_add(growth);
        }
        self.end_blocks_unrun(place);
        Ok(())
    }

    /// Comes before a kernel's request looks for its page.
    pub(super) fn note_touch(&mut self, line: VirtAddr) {
        match self.backing.placement.get(line) {
            None => self.sharing.record().into_iter().for_each(|it| it.0.new_pages.push(line)),
            // How a GPU reaches the host's memory is up to the host scheme.
            Some(page) if page.owner != Node::gpu(0) => self.sharing.end(),
            Some(_) => {}
        }
    }

    /// Under a host scheme, freeing pinned memory also empties the TLBs of its neighbours.
    pub(super) fn note_shoot_down(&mut self, start: VirtAddr, bytes: u64) {
        let is_on_gpu = |page| self.backing.placement.get(page).and_then(|it| it.home(page));
        self.sharing.has_shot_down |= pages(start, bytes).any(|page| is_on_gpu(page).is_some());
        if self.sharing.has_shot_down && self.dispatcher.running > 0 {
            self.sharing.end();
        }
    }

    /// Comes before a copy passes a line through L2. A follower gets the outcome from its leader.
    #[inline(never)]
    pub(super) fn shared_line(&mut self, line: CopiedLine) -> Option<Passed> {
        self.close_shared_launch();
        if let Some(Role::Follower(transcript)) = &mut self.sharing.role {
            match transcript.next() {
                Some(&Entry::Line(same, passed)) if same == line => return Some(passed),
                _ => self.sharing.end(),
            }
        }
        None
    }

    /// Comes once all has drained.
    pub fn finish_sharing(&mut self) {
        self.close_record();
        if let Some(Role::Leader(mut transcript)) = self.sharing.role.take() {
            transcript.send();
        }
    }

    fn begin_shared(&mut self, place: u16) -> Option<bool> {
        self.close_shared_launch();
        let (now, extent) = (self.engine.now(), self.backing.placement.extent());
        let (rows, rest) = self.engine.resting_rows()?;
        (rest < now && !self.sharing.has_shot_down).then_some(())?;
        let number = self.dispatcher.kernels[usize::from(place)].number;
        let (record, is_taken) = match self.sharing.role.as_mut()? {
            Role::Leader(transcript) => {
                transcript.send().then_some(())?;
                let counts = self.raw_counts().map(|count| *count).collect();
                let record = LaunchRecord {
                    number,
                    rows_before: rows,
                    counts,
                    extent,
                    ..Default::default()
                };
                (record.into(), false)
            }
            Role::Follower(transcript) => {
                let Entry::Launch(record) = transcript.next()? else { return None };
                record.fits(number, &rows, extent).then_some(())?;
                self.engine.schedule(now + record.duration, Event::SharedLaunchEnded(place));
                (record.clone(), true)
            }
        };
        self.sharing.launch = Some((record, now));
        Some(is_taken)
    }

    /// Comes before memory is used again.
    #[inline]
    fn close_shared_launch(&mut self) {
        if self.sharing.launch.is_some()
            && self.close_record().is_none_or(|rest| rest >= self.engine.now())
        {
            self.sharing.end();
        }
    }

    /// Gives when memory came to rest after the last launch, unless it is still at work.
    fn close_record(&mut self) -> Option<Cycles> {
        let (mut record, start) = self.sharing.launch.take()?;
        if let Some(Role::Leader(_)) = self.sharing.role {
            let (rows, rest) = self.engine.resting_rows()?;
            let record = Arc::make_mut(&mut record);
            record.rows_after = rows;
            record.rest = rest.max(start) - start;
            for (count, first) in self.raw_counts().zip(&mut record.counts) {
                *first = count.wrapping_sub(*first);
            }
        }
        let rest = start + record.rest;
        if let Some(Role::Leader(transcript)) = &mut self.sharing.role {
            transcript.push(Entry::Launch(record));
        }
        Some(rest)
    }

    /// All that a launch adds to, when it stays within its GPU.
    fn raw_counts(&mut self) -> impl Iterator<Item = &mut u64> {
        let sms = self.sms.iter_mut();
        sms.flat_map(|sm| [&mut sm.issue_slots, &mut sm.l1.accesses, &mut sm.l1.misses])
            .chain(self.partitions.iter_mut().flat_map(|it| [&mut it.accesses, &mut it.misses]))
            .chain(self.tlbs.iter_mut().flat_map(|tlbs| tlbs.raw_counts()))
            .chain(self.counts.fetches.raw_counts())
            .chain(self.backing.off_chip.traffic.raw_counts())
            .chain(self.engine.raw_dram_counts())
    }
}

impl LaunchRecord {
    fn fits(&self, number: usize, rows: &OpenRows, extent: u64) -> bool {
        self.number == number
            && self.rows_before == *rows
            && (self.new_pages.is_empty() || self.extent == extent)
    }
}
