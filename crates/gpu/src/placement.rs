//! Maps a virtual page to its owner and its home address. It knows no scheme.
//!
//! Policies decide when pages move: unified memory and peer migration change a page's owner, and
//! CXL caching gives a home page a frame (`cxl::Frames`).

use engine::RunArray;
use std::collections::VecDeque;
use units::{HomeAddr, Node, PAGE, VirtAddr};

/// Home and device addresses hold their GPU's number above this many bytes.
pub const GPU_SPAN: u64 = 1 << 39;

/// What the UVM driver manages as one: a VABlock.
pub const VA_BLOCK: u64 = 2 << 20;

/// A home page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PageNumber(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    pub kind: Kind,
    pub owner: Node,
    /// Its home page less its virtual page, wrapping. Meaningless while the CPU owns it.
    to_home: u32,
    /// Whether it has held data yet.
    pub populated: bool,
    /// It is on its way, and accesses wait.
    pub arriving: bool,
    /// A GPU owns it, and the host has an equal copy.
    pub duplicated: bool,
    /// The GPUs that have a copy to read, each at its [`copy_address`].
    pub copies: u32,
    pub advice: Advice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It stays with its owner: pinned host memory, or the memory of one GPU.
    Fixed,
    /// Device memory of a program that is spread over GPUs. Access counters move it among them.
    Spread,
    Managed,
    /// Managed memory that is not allocated now.
    Freed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advice {
    pub read_mostly: bool,
    pub preferred: Option<Node>,
    /// The GPUs that map it wherever it lies.
    pub accessed_by: u32,
}

/// Pages and homes hold the distance to each other, so that those of a new allocation are equal.
#[derive(Clone, Debug)]
pub struct Placement {
    pages: RunArray<Page>,
    /// For each home page, its virtual address less its own, wrapping.
    to_virtual: RunArray<u64>,
    memories: Vec<Memory>,
    /// The most home pages that any GPU has used.
    extent: u64,
    pub has_vacated: bool,
    /// The homes of some pages that one GPU simply owns, by the low bits of their numbers. It
    /// changes no result, and is small enough for the host's cache.
    settled: Vec<(u64, PageNumber)>,
}

/// The home pages of one GPU.
#[derive(Clone, Debug, Default)]
struct Memory {
    /// How many have ever been used.
    used: u64,
    vacant: VecDeque<PageNumber>,
}

/// Above any address in a trace, with a span for each GPU.
const COPIES: VirtAddr = VirtAddr(1 << 61);
const COPIES_SPAN: u64 = 1 << 56;
const UNSETTLED: (u64, PageNumber) = (u64::MAX, PageNumber(0));
const MOST_SETTLED: u64 = 1 << 13;
const NO_TENANT: VirtAddr = VirtAddr(1 << 62);

impl PageNumber {
    #[inline]
    pub fn of(home: HomeAddr) -> Self {
        Self(home.index(PAGE) as u32)
    }

    #[inline]
    pub fn start(self) -> HomeAddr {
        HomeAddr(u64::from(self.0) * PAGE)
    }

    #[inline]
    pub fn gpu(self) -> usize {
        self.start().index(GPU_SPAN) as usize
    }

    fn less(self, addr: VirtAddr) -> u32 {
        self.0.wrapping_sub(addr.index(PAGE) as u32)
    }
}

impl Advice {
    pub fn is_accessed_by(&self, gpu: usize) -> bool {
        self.accessed_by >> gpu & 1 != 0
    }
}

impl Page {
    /// Whether a processor owns it or has a copy.
    pub fn is_at(&self, node: Node) -> bool {
        self.owner == node
            || node.as_gpu().map_or(self.duplicated, |gpu| self.copies >> gpu & 1 != 0)
    }

    #[inline]
    pub fn is_duplicated(&self) -> bool {
        self.duplicated || self.copies != 0
    }

    /// Where hardware moves it when a GPU needs it.
    pub fn destination(&self, gpu: usize) -> Node {
        self.advice.preferred.filter(|&node| node != Node::CPU).unwrap_or(Node::gpu(gpu))
    }

    /// Where one of its bytes lives, if a GPU owns it.
    #[inline]
    pub fn home(&self, addr: VirtAddr) -> Option<HomeAddr> {
        let home = PageNumber(self.to_home.wrapping_add(addr.index(PAGE) as u32));
        (self.owner != Node::CPU).then(|| home.start() + addr.offset(PAGE))
    }
}

impl Placement {
    pub fn new(gpus: usize) -> Self {
        let memories = vec![Memory::default(); gpus];
        Self {
            pages: RunArray::default(),
            to_virtual: RunArray::default(),
            memories,
            extent: 0,
            has_vacated: false,
            settled: vec![UNSETTLED],
        }
    }

    #[inline]
    pub fn get(&self, addr: VirtAddr) -> Option<Page> {
        self.pages.get(addr.index(PAGE))
    }

    /// A page that was never allocated, such as local memory, goes to whoever touches it first.
    #[inline]
    pub fn touch(&mut self, addr: VirtAddr, by: Node) -> Page {
        self.pages.get_hot(addr.index(PAGE)).unwrap_or_else(|| self.create(addr, Kind::Fixed, by))
    }

    /// The home of a page that a GPU has alone, and that is not moving.
    #[inline(always)]
    pub fn settled(&mut self, addr: VirtAddr) -> Option<PageNumber> {
        let (page, home) = self.settled[self.memo_place(addr)];
        if page == addr.index(PAGE) { Some(home) } else { self.find_settled(addr) }
    }

    /// Changes a page that exists.
    #[inline]
    pub fn edit(&mut self, addr: VirtAddr) -> &mut Page {
        self.unsettle(addr);
        self.pages.get_mut(addr.index(PAGE)).expect("the page exists")
    }

    /// Gives a virtual page new memory, which holds zeros. Any old home must have been vacated.
    pub fn create(&mut self, addr: VirtAddr, kind: Kind, owner: Node) -> Page {
        self.allocate(addr, kind, owner, false)
    }

    /// As [`Self::create`], for a page that may count as holding data from the start.
    pub fn allocate(&mut self, addr: VirtAddr, kind: Kind, owner: Node, populated: bool) -> Page {
        let to_home = owner.as_gpu().map_or(0, |gpu| self.unused(gpu, addr).less(addr));
        let (arriving, duplicated, copies, advice) = Default::default();
        let page = Page { kind, owner, to_home, populated, arriving, duplicated, copies, advice };
        self.unsettle(addr);
        self.pages.set(addr.index(PAGE), page);
        page
    }

    /// Gives a page back to the CPU, and its home to whichever page comes next.
    pub fn vacate(&mut self, addr: VirtAddr) {
        let page = self.edit(addr);
        let home = page.home(addr).map(PageNumber::of);
        page.owner = Node::CPU;
        if let Some(home) = home {
            self.assign(home, NO_TENANT);
            self.memories[home.gpu()].vacant.push_back(home);
            self.has_vacated = true;
        }
    }

    /// Gives a vacated page a home, all of which must then be written.
    pub fn move_in(&mut self, addr: VirtAddr, gpu: usize) -> HomeAddr {
        let vacant = self.memories[gpu].vacant.pop_front();
        let home = vacant.unwrap_or_else(|| self.unused(gpu, addr));
        self.assign(home, addr);
        let page = self.edit(addr);
        (page.owner, page.to_home, page.populated) = (Node::gpu(gpu), home.less(addr), true);
        home.start()
    }

    #[inline]
    pub fn virtual_address(&self, home: HomeAddr) -> VirtAddr {
        let distance = self.to_virtual.get(home.index(PAGE)).expect("the home has been used");
        VirtAddr(home.0.wrapping_add(distance))
    }

    /// The bytes of home memory that the fullest GPU has used.
    #[inline]
    pub fn extent(&self) -> u64 {
        self.extent * PAGE
    }

    #[inline(never)]
    fn find_settled(&mut self, addr: VirtAddr) -> Option<PageNumber> {
        let page = self.get(addr).filter(|page| !page.arriving && !page.is_duplicated())?;
        let home = PageNumber::of(page.home(addr)?);
        let wanted = (2 * self.extent * self.memories.len() as u64).min(MOST_SETTLED) as usize;
        if self.settled.len() < wanted {
            self.settled = vec![UNSETTLED; wanted.next_power_of_two()];
        }
        let place = self.memo_place(addr);
        self.settled[place] = (addr.index(PAGE), home);
        Some(home)
    }

    #[inline]
    fn unsettle(&mut self, addr: VirtAddr) {
        let place = self.memo_place(addr);
        self.settled[place] = UNSETTLED;
    }

    #[inline(always)]
    fn memo_place(&self, addr: VirtAddr) -> usize {
        addr.index(PAGE) as usize & (self.settled.len() - 1)
    }

    fn unused(&mut self, gpu: usize, page: VirtAddr) -> PageNumber {
        let used = &mut self.memories[gpu].used;
        let home = PageNumber::of(HomeAddr(gpu as u64 * GPU_SPAN + *used * PAGE));
        *used += 1;
        self.extent = self.extent.max(*used);
        self.assign(home, page);
        home
    }

    fn assign(&mut self, home: PageNumber, addr: VirtAddr) {
        self.to_virtual.set(home.0.into(), addr.floor(PAGE).0.wrapping_sub(home.start().0));
    }
}

/// A GPU's copy of a read-mostly page is a page of its own, at this address.
pub fn copy_address(addr: VirtAddr, gpu: usize) -> VirtAddr {
    COPIES + gpu as u64 * COPIES_SPAN + addr.0
}

/// The reverse, which leaves any other address as it is.
#[inline]
pub fn original_address(addr: VirtAddr) -> VirtAddr {
    if addr >= COPIES { VirtAddr(addr.offset(COPIES_SPAN)) } else { addr }
}

/// The start of each page that some bytes touch.
pub fn pages(addr: VirtAddr, bytes: u64) -> impl Iterator<Item = VirtAddr> + Clone {
    let end = if bytes == 0 { 0 } else { (addr.0 + bytes).div_ceil(PAGE) };
    (addr.index(PAGE)..end).map(|page| VirtAddr(page * PAGE))
}
