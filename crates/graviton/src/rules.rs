//! Each check of the protocol has a name, so that it can be left out: to run the design as it is
//! published, to model a GPU with no protection, and to show that every check is needed.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// An ordinary GPU: the driver is obeyed, and commands and data travel in the clear.
    None,
    Published,
    Repaired,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule { $($(#[$doc])* $name,)* }

        /// The command processor's ownership checks: all that come before `Encryption`.
        #[cfg(test)]
        pub const OWNERSHIP: &[Rule] = [$(Rule::$name),*].split_at(Rule::Encryption as usize).0;
    };
}

rules! {
    /// MMIO reaches only the unprotected region.
    MmioRange,
    /// MMIO cannot give a live channel another descriptor.
    ControlArea,
    /// A bootstrap channel cannot use the engines.
    BootstrapEngines,
    /// No command configures a bootstrap channel.
    BootstrapTarget,
    /// CH_CREATE needs an identifier that is not in use.
    ChannelUnused,
    /// Descriptors, directories and tables lie in the protected region.
    StructureProtected,
    /// CH_CREATE needs FREE pages.
    StructureFree,
    ClearDirectory,
    /// CH_PDE shares a table only within a context.
    TableContext,
    /// CH_PDE shares only a table, and only in the same place.
    TableRole,
    ClearFreeTable,
    KeepSharedTable,
    /// CH_PDE removes a LOCKED table only if it is empty.
    TableEmpty,
    /// CH_PTE removes a LOCKED page only with the runtime's MAC.
    Authorisation,
    /// CH_PTE shares a page only within a context.
    PageContext,
    /// CH_PTE never maps a descriptor, a directory or a table.
    PageRole,
    NotHidden,
    /// No address is in both a small table and a big one.
    OneMapping,
    FlushTlb,
    /// A LOCKED page is cleared when it becomes FREE.
    Scrub,
    /// A page becomes FREE only with its last reference.
    LastReference,
    /// Pages that outlive their owner pass to another channel of its context.
    HandOver,

    /// Contexts are secure: attested, and with their commands and copies encrypted.
    Encryption,
    /// Nonces hold a number that no other channel has had.
    ChannelInstance,
    /// The runtime checks the certificate, the quote and its flags.
    CheckQuote,
    /// The runtime checks that an allocation lies in the protected region.
    CheckSummary,
    /// The runtime checks that an allocation's pages were all FREE.
    CheckFresh,
    /// The runtime measures its copy kernels.
    CheckMeasurement,
    /// The runtime believes that commands have run only on the command processor's MAC.
    CheckFence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rules(u32);

impl Rules {
    pub fn of(protection: Protection) -> Self {
        use Rule::*;
        let repairs = [
            TableRole,
            KeepSharedTable,
            PageRole,
            LastReference,
            ChannelInstance,
            CheckFresh,
            CheckFence,
        ];
        match protection {
            // What remains is the housekeeping that any driver does.
            Protection::None => {
                let kept =
                    [ClearDirectory, ClearFreeTable, KeepSharedTable, FlushTlb, LastReference];
                Self(kept.into_iter().map(|rule| 1 << rule as u32).sum())
            }
            Protection::Published => repairs.into_iter().fold(Self(u32::MAX), Self::without),
            Protection::Repaired => Self(u32::MAX),
        }
    }

    pub fn without(self, rule: Rule) -> Self {
        Self(self.0 & !(1 << rule as u32))
    }

    pub fn has(self, rule: Rule) -> bool {
        self.0 >> rule as u32 & 1 == 1
    }

    /// Gives `error` if the rule is in force and does not hold.
    pub fn check<E>(self, rule: Rule, holds: bool, error: E) -> Result<(), E> {
        if holds || !self.has(rule) { Ok(()) } else { Err(error) }
    }
}
