//! Sees which managed pages the host reads and writes, by keeping them protected.
//!
//! The first read and the first write of a page each fault once, and the handler opens the page.
//! Linux fails a system call on a protected page instead of faulting, so `sealsim run` preloads
//! wrappers for those calls (`preload.c`).

use crate::arena::{Arena, MANAGED};
use crate::console::fatal;
use libc::{PROT_NONE, PROT_READ, PROT_WRITE, c_int, c_void};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use units::PAGE;

/// Consecutive pages that the host read, or wrote.
pub struct Run {
    pub pages: Range<u64>,
    pub write: bool,
}

struct Watch {
    /// By the block's address.
    blocks: BTreeMap<u64, Box<[Touch; BLOCK_PAGES]>>,
    touches: u32,
    /// The ranges opened since all were last closed.
    opened: u32,
    /// The pages among them that [`peek`] has opened.
    peeked: BTreeSet<u64>,
    /// The thread that is doing the device's work, whose accesses do not count.
    device: Option<libc::pthread_t>,
    /// The program's own handler. Absent until the watch starts.
    displaced: Option<libc::sigaction>,
}

/// When a page was first read and first written, counting from 1.
#[derive(Clone, Copy)]
struct Touch([u32; 2]);

const BLOCK_PAGES: usize = 512;
const BLOCK_BYTES: u64 = BLOCK_PAGES as u64 * PAGE;
/// Each open range may split a mapping in three, and Linux allows a process 65,530 mappings.
const MAX_OPEN_RANGES: u32 = 16_384;

/// The handler may lock this and allocate: it interrupts only code that touches managed memory,
/// which neither the allocator nor a holder of this lock does.
static WATCH: Mutex<Watch> = Mutex::new(Watch {
    blocks: BTreeMap::new(),
    touches: 0,
    opened: 0,
    peeked: BTreeSet::new(),
    device: None,
    displaced: None,
});

/// Protects managed memory. It comes before the first managed allocation, and again does nothing.
pub fn start(arena: &mut Arena) {
    let mut watch = lock();
    if watch.displaced.is_some() {
        return;
    }
    // SAFETY: it has no preconditions.
    if unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 != PAGE {
        fatal("recording managed memory needs a host with 4 KiB pages");
    }
    // Linux merges the parts of a mapping again only if it was written before it was split.
    arena.slice(MANAGED.start, 1)[0] = 0;
    protect(MANAGED, PROT_NONE);
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that the flags say.
    unsafe {
        let [mut action, mut displaced]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGSEGV, &action, &mut displaced);
        watch.displaced = Some(displaced);
    }
}

/// What the host has touched since the last call: the longest runs, in order of first touch.
pub fn take_runs() -> Vec<Run> {
    let mut watch = lock();
    watch.close();
    watch.touches = 0;
    let (blocks, mut runs) = (std::mem::take(&mut watch.blocks), Vec::<(u32, Run)>::new());
    for write in [false, true] {
        for (&block, touches) in &blocks {
            let stamps = touches.iter().map(|touch| touch.0[usize::from(write)]);
            for (page, stamp) in (block..).step_by(PAGE as usize).zip(stamps) {
                match runs.last_mut() {
                    _ if stamp == 0 => {}
                    Some((first, run)) if run.pages.end == page && run.write == write => {
                        (*first, run.pages.end) = (stamp.min(*first), page + PAGE);
                    }
                    _ => runs.push((stamp, Run { pages: page..page + PAGE, write })),
                }
            }
        }
    }
    runs.sort_by_key(|&(first, _)| first);
    runs.into_iter().map(|(_, run)| run).collect()
}

/// Does a kernel's or a copy's work, which may touch managed memory unseen.
pub fn as_device<T>(work: impl FnOnce() -> T) -> T {
    lock().device = Some(this_thread());
    let result = work();
    let mut watch = lock();
    watch.device = None;
    watch.close();
    result
}

/// Reads up to eight aligned bytes of the arena or of registered memory. The host's later reads of
/// that page may go unseen.
pub fn peek(addr: u64, bytes: u32) -> u64 {
    let mut watch = lock();
    if watch.displaced.is_some() && MANAGED.contains(&addr) && watch.peeked.insert(addr / PAGE) {
        watch.opened += 1;
        let touches = watch.blocks.get(&(addr - addr % BLOCK_BYTES));
        let known =
            touches.map_or(PROT_NONE, |it| it[(addr % BLOCK_BYTES / PAGE) as usize].protection());
        protect(addr / PAGE * PAGE..(addr / PAGE + 1) * PAGE, known | PROT_READ);
    }
    // SAFETY: the caller has checked that it is mapped, and its page is now readable.
    let byte = |index| unsafe { std::ptr::read_volatile((addr + u64::from(index)) as *const u8) };
    (0..bytes).rev().fold(0, |value, index| value << 8 | u64::from(byte(index)))
}

impl Watch {
    fn close(&mut self) {
        if std::mem::take(&mut self.opened) > 0 {
            self.peeked.clear();
            protect(MANAGED, PROT_NONE);
        }
    }

    /// `write` is absent if the CPU does not tell. A write then shows as a read and a write.
    fn open(&mut self, addr: u64, write: Option<bool>) {
        if self.opened >= MAX_OPEN_RANGES {
            self.close();
        }
        self.opened += 1;
        let block = addr - addr % BLOCK_BYTES;
        if self.device == Some(this_thread()) {
            return protect(block..block + BLOCK_BYTES, PROT_READ | PROT_WRITE);
        }
        let touches =
            self.blocks.entry(block).or_insert_with(|| [Touch([0; 2]); BLOCK_PAGES].into());
        let page = ((addr - block) / PAGE) as usize;
        let write = write.unwrap_or(touches[page].protection() != PROT_NONE);
        let stamp = &mut touches[page].0[usize::from(write)];
        let known = *stamp != 0;
        if !known {
            self.touches += 1;
            *stamp = self.touches;
        }
        let (mut first, mut end, protection) = (page, page + 1, touches[page].protection());
        if known {
            // It was closed to save mappings, and so were its neighbours.
            let alike = |touch: &&Touch| touch.protection() == protection;
            first -= touches[..first].iter().rev().take_while(alike).count();
            end += touches[end..].iter().take_while(alike).count();
        }
        protect(block + first as u64 * PAGE..block + end as u64 * PAGE, protection);
    }
}

impl Touch {
    fn protection(self) -> c_int {
        match self.0 {
            [0, 0] => PROT_NONE,
            [_, 0] => PROT_READ,
            _ => PROT_READ | PROT_WRITE,
        }
    }
}

extern "C" fn on_fault(_: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // SAFETY: this signal carries an address.
    let addr = unsafe { info.si_addr() } as u64;
    let mut watch = lock();
    if MANAGED.contains(&addr) {
        watch.open(addr, is_write(context));
    } else if let Some(displaced) = &watch.displaced {
        // SAFETY: it restores the program's own action, which the repeated fault then meets.
        unsafe { libc::sigaction(libc::SIGSEGV, displaced, std::ptr::null_mut()) };
    }
}

#[cfg(target_arch = "x86_64")]
fn is_write(context: &libc::ucontext_t) -> Option<bool> {
    Some(context.uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0)
}

#[cfg(not(target_arch = "x86_64"))]
fn is_write(_: &libc::ucontext_t) -> Option<bool> {
    None
}

fn protect(range: Range<u64>, protection: c_int) {
    let bytes = (range.end - range.start) as usize;
    // SAFETY: the range lies in the arena, and a fault there only opens it again.
    if unsafe { libc::mprotect(range.start as *mut c_void, bytes, protection) } != 0 {
        let cause = std::io::Error::last_os_error();
        fatal(format!("cannot watch managed memory (see vm.max_map_count): {cause}"));
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

fn lock() -> MutexGuard<'static, Watch> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}
