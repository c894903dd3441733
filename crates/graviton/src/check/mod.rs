//! Invariants 5.1 to 5.4, checked against every order of commands on a tiny device, and against
//! random commands on a larger one. `make graviton-invariants` runs the long versions.

mod explore;
mod fuzz;
mod invariants;

use crate::rules::Rule;

/// The command processor's ownership checks. Each must be needed.
const OWNERSHIP: [Rule; 22] = {
    use Rule::*;
    [
        MmioRange,
        ControlArea,
        BootstrapEngines,
        BootstrapTarget,
        ChannelUnused,
        StructureProtected,
        StructureFree,
        ClearDirectory,
        TableContext,
        TableRole,
        ClearFreeTable,
        KeepSharedTable,
        TableEmpty,
        Authorisation,
        PageContext,
        PageRole,
        NotHidden,
        OneMapping,
        FlushTlb,
        Scrub,
        LastReference,
        HandOver,
    ]
};

#[test]
fn the_list_has_every_ownership_check() {
    assert!(OWNERSHIP.iter().map(|&rule| rule as usize).eq(0..Rule::Encryption as usize));
}
