//! Maps a virtual page to its owner and its home address. It knows no scheme.
//!
//! Policies decide when pages move: unified memory and peer migration change a page's owner, and
//! CXL caching gives a home page a frame (`cxl::Frames`).

use engine::Sparse;
use std::collections::VecDeque;
use units::{HomeAddr, Node, PAGE, VirtAddr};

/// Home and device addresses hold their GPU's number above this many bytes.
pub const GPU_SPAN: u64 = 1 << 39;

/// What the UVM driver manages as one: a VABlock.
pub const VA_BLOCK: u64 = 2 << 20;

/// A home page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PageNumber(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub kind: Kind,
    pub owner: Node,
    /// Meaningless while the CPU owns it.
    home: PageNumber,
    /// Whether it has held data yet.
    pub populated: bool,
    /// It is on its way to a GPU, and accesses wait.
    pub arriving: bool,
    /// A GPU owns it, and the host has an equal copy.
    pub duplicated: bool,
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Advice {
    pub read_mostly: bool,
    pub preferred: Option<Node>,
    /// The GPUs that reach it on the host without a fault.
    pub accessed_by: u32,
}

#[derive(Clone, Debug)]
pub struct Placement {
    pages: Sparse<Page>,
    memories: Vec<Memory>,
    /// The most home pages that any GPU has used.
    extent: u64,
    has_vacated: bool,
}

/// The home pages of one GPU.
#[derive(Clone, Debug, Default)]
struct Memory {
    tenants: Vec<VirtAddr>,
    vacant: VecDeque<PageNumber>,
}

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

    #[inline]
    fn within_gpu(self) -> usize {
        (self.start().offset(GPU_SPAN) / PAGE) as usize
    }
}

impl Page {
    /// Where it goes when a GPU needs it.
    pub fn destination(&self, gpu: usize) -> Node {
        self.advice.preferred.filter(|&node| node != Node::CPU).unwrap_or(Node::gpu(gpu))
    }

    /// Where one of its bytes lives, if a GPU owns it.
    #[inline]
    pub fn home(&self, addr: VirtAddr) -> Option<HomeAddr> {
        (self.owner != Node::CPU).then(|| self.home.start() + addr.offset(PAGE))
    }
}

impl Placement {
    pub fn new(gpus: usize) -> Self {
        let memories = vec![Memory::default(); gpus];
        Self { pages: Sparse::default(), memories, extent: 0, has_vacated: false }
    }

    #[inline]
    pub fn get(&self, addr: VirtAddr) -> Option<Page> {
        self.pages.get(addr.index(PAGE))
    }

    /// A page that was never allocated, such as local memory, goes to whoever touches it first.
    #[inline]
    pub fn touch(&mut self, addr: VirtAddr, by: Node) -> Page {
        self.get(addr).unwrap_or_else(|| self.create(addr, Kind::Fixed, by))
    }

    /// Changes a page that exists.
    #[inline]
    pub fn edit(&mut self, addr: VirtAddr) -> &mut Page {
        self.pages.slot(addr.index(PAGE)).as_mut().expect("the page exists")
    }

    /// Gives a virtual page new memory, which holds zeros. Any old home must have been vacated.
    pub fn create(&mut self, addr: VirtAddr, kind: Kind, owner: Node) -> Page {
        let home = owner.as_gpu().map(|gpu| self.unused(gpu, addr)).unwrap_or_default();
        let (populated, arriving, duplicated, advice) = Default::default();
        let page = Page { kind, owner, home, populated, arriving, duplicated, advice };
        *self.pages.slot(addr.index(PAGE)).insert(page)
    }

    /// Gives a page back to the CPU, and its home to whichever page comes next.
    pub fn vacate(&mut self, addr: VirtAddr) {
        let page = self.edit(addr);
        if let (Some(gpu), home) = (std::mem::take(&mut page.owner).as_gpu(), page.home) {
            self.memories[gpu].tenants[home.within_gpu()] = NO_TENANT;
            self.memories[gpu].vacant.push_back(home);
            self.has_vacated = true;
        }
    }

    /// Gives a vacated page a home, all of which must then be written.
    pub fn move_in(&mut self, addr: VirtAddr, gpu: usize) -> HomeAddr {
        let vacant = self.memories[gpu].vacant.pop_front();
        let home = vacant.unwrap_or_else(|| self.unused(gpu, addr));
        self.memories[gpu].tenants[home.within_gpu()] = addr.floor(PAGE);
        let page = self.edit(addr);
        (page.owner, page.home, page.populated) = (Node::gpu(gpu), home, true);
        home.start()
    }

    #[inline]
    pub fn virtual_address(&self, home: HomeAddr) -> VirtAddr {
        let page = PageNumber::of(home);
        self.memories[page.gpu()].tenants[page.within_gpu()] + home.offset(PAGE)
    }

    /// Whether an address has left the home that it had.
    #[inline]
    pub fn has_left(&self, addr: VirtAddr, home: HomeAddr) -> bool {
        self.has_vacated && self.virtual_address(home) != addr
    }

    /// The bytes of home memory that the fullest GPU has used.
    #[inline]
    pub fn extent(&self) -> u64 {
        self.extent * PAGE
    }

    fn unused(&mut self, gpu: usize, tenant: VirtAddr) -> PageNumber {
        let tenants = &mut self.memories[gpu].tenants;
        tenants.push(tenant.floor(PAGE));
        self.extent = self.extent.max(tenants.len() as u64);
        PageNumber::of(HomeAddr(gpu as u64 * GPU_SPAN + (tenants.len() as u64 - 1) * PAGE))
    }
}

/// The start of each page that some bytes touch.
pub fn pages(addr: VirtAddr, bytes: u64) -> impl Iterator<Item = VirtAddr> + Clone {
    let end = if bytes == 0 { 0 } else { (addr.0 + bytes).div_ceil(PAGE) };
    (addr.index(PAGE)..end).map(|page| VirtAddr(page * PAGE))
}
