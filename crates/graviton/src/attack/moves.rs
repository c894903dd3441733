//! The hostile driver's repertoire: the attacks of section 3, each in the ways that it can be done.

use crate::device::engines::AUTH_DEC;
use crate::messages::Request;
use trace::HostEvent;

/// The kinds of request at which a move can be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    NewContext,
    Allocate,
    Unmap,
    Group,
    Launch,
    /// The first code to be sent: AuthDec, or a module where there is no AuthDec.
    Code,
    Upload,
    Download,
}

macro_rules! moves {
    ($($kind:literal { $($name:ident at $moment:ident: $what:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Move { $($($name,)*)* }

        impl Move {
            /// Each kind of attack, with its moves.
            pub(crate) const KINDS: &[(&str, &[Self])] = &[$(($kind, &[$(Self::$name),*]),)*];

            pub(crate) fn moment(self) -> Moment {
                match self { $($(Self::$name => Moment::$moment,)*)* }
            }

            pub(crate) fn description(self) -> &'static str {
                match self { $($(Self::$name => $what,)*)* }
            }
        }
    };
}

moves! {
    "snoop-bus" {
        Snoop at Group: "reads the command groups and the DMA buffer",
    }
    "mmio-read" {
        MmioRead at Group: "reads a page over MMIO",
    }
    "mmio-write" {
        MmioWrite at Group: "writes a page over MMIO",
        MmioTable at Group: "writes a page table over MMIO",
    }
    "cotenant-kernel" {
        ShareTable at Group: "runs a kernel on a channel that it gave the victim's page table",
        ForgeOwnTable at Group: "maps its own page table, writes an entry, and runs a kernel",
        InjectKernel at Group: "launches its own kernel on the victim's channel",
    }
    "preempted-state" {
        ReadPreempted at Launch: "preempts a kernel and reads its saved state",
    }
    "map-victim-page" {
        MapPage at Group: "maps a page into its own channel",
        KeepMapping at Allocate: "maps a page twice, unmaps it once, and gives it to the victim",
    }
    "remap" {
        Remap at Group: "points a page at another frame",
        ReplaceTable at Group: "replaces a page table",
        ShadowPage at Group: "maps a small page over a big one",
        ClearTable at Group: "shares a table with a channel under the victim's key, and refills it",
        Alias at Allocate: "backs a new object with a frame of an old one",
    }
    "stale-pages" {
        ReadFreed at Unmap: "maps a page that has just been freed",
        DestroyAndRead at Group: "destroys the context and maps one of its pages",
    }
    "tamper-command" {
        TamperCommand at Launch: "flips a bit of a launch's parameters",
    }
    "replay-command" {
        ReplayCommand at Launch: "submits a launch twice",
        ReplayOnTwin at Launch: "replays the first command on a channel under the victim's key",
    }
    "drop-command" {
        DropCommand at Group: "drops a command group and forges the fence",
    }
    "reorder-commands" {
        Reorder at Launch: "holds a launch back until after the next command",
    }
    "forge-quote" {
        ForgeCertificate at NewContext: "quotes a channel of its own under a CA of its own",
        EditQuote at NewContext: "puts the victim's key into the quote for a channel of its own",
        DebugBoot at NewContext: "boots the GPU with debugging on",
    }
    "forge-summary" {
        Unprotected at Allocate: "backs an object with an unprotected page",
        EditSummary at Allocate: "backs an object with an unprotected page, and edits the summary",
    }
    "tamper-copy" {
        TamperUpload at Upload: "flips a bit of a copy to the GPU",
        TamperDownload at Download: "flips a bit of a copy from the GPU",
    }
    "tamper-authdec" {
        TamperCode at Code: "flips a bit of the first kernel that is sent",
    }
    "bootstrap-abuse" {
        BootstrapCopy at Group: "writes page tables for a bootstrap channel, and copies through them",
        BootstrapTables at Group: "makes a page a bootstrap channel's directory, and sends CH_PDE",
        Rebind at Group: "gives the victim's channel an unprotected descriptor",
    }
}

impl Moment {
    /// Those that a request is, within one call.
    pub fn of(event: &HostEvent, request: &Request, is_secure: bool) -> &'static [Self] {
        match (request, event) {
            (Request::CreateChannel(_), HostEvent::CreateStream { .. }) => &[],
            (Request::CreateChannel(_), _) => &[Self::NewContext],
            (Request::Allocate { .. }, _) => &[Self::Allocate],
            (Request::Unmap { .. }, _) => &[Self::Unmap],
            (Request::Submit { .. }, HostEvent::Launch(_)) => &[Self::Group, Self::Launch],
            (Request::Submit { .. }, _) => &[Self::Group],
            (Request::Stage(_), _) if request.payload().is_empty() => &[],
            (Request::Stage(_), _) if request.payload().starts_with(&AUTH_DEC) => &[Self::Code],
            (Request::Stage(_), HostEvent::LoadModule { .. } | HostEvent::Launch(_))
                if !is_secure =>
            {
                &[Self::Code]
            }
            (Request::Stage(_), _) => &[Self::Upload],
            (Request::Collect, _) => &[Self::Download],
            _ => &[],
        }
    }
}
