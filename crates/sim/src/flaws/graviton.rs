use super::{About, Bench, Case, Verdict};
use crate::Error;
use audit::Outcome;
use graviton::sample::{FIRST_LAUNCH, LAST_ALLOC, LAST_LAUNCH, options, program};
use graviton::{Campaign, Move, Protection};

pub(super) const CASES: &[Case] = &[
    Case {
        about: About {
            id: "graviton.shared_nonce",
            system: "graviton",
            summary: "A context's channels share a key and count alike, so nonces repeat and commands can be replayed",
            basis: "Section 5.2 gives all channels with one public key the same CEK, and uses a per-channel counter as \
                    the IV. That each counter starts at the same value is our reading.",
            sequence: "Create a second channel with the victim's public key, map the victim's pages into it, and replay \
                       the victim's first command there. It copies the driver's bytes over AuthDec.",
            repair: "Put a number that no other channel has had into every nonce, and into the quote.",
        },
        run: |bench| show(bench, Move::ReplayOnTwin, FIRST_LAUNCH),
    },
    Case {
        about: About {
            id: "graviton.early_free",
            system: "graviton",
            summary: "CH_PTE frees a page that is still mapped elsewhere, so two contexts come to share it",
            basis: "In section 5.3, the pages that CH_PTE unmaps become FREE. CH_PDE and CH_DESTROY wait for a reference \
                    count of zero, but CH_PTE's description does not mention it.",
            sequence: "Map a page twice in the driver's own channel, unmap it once, and back the victim's next \
                       allocation with it. Read it through the mapping that is left.",
            repair: "Free and scrub a page only with its last reference.",
        },
        run: |bench| show(bench, Move::KeepMapping, LAST_ALLOC),
    },
    Case {
        about: About {
            id: "graviton.aliased_allocation",
            system: "graviton",
            summary: "The driver can back two of a context's objects with one frame",
            basis: "CH_PTE accepts a MAPPED page of the same context (section 5.3). Its summary has only a count and a \
                    hash of the frames, so cudaSecureMalloc (section 6) cannot see an overlap.",
            sequence: "Back a new object with a frame of an old one. The victim's copy to the new object overwrites the old.",
            repair: "The summary says how many pages were FREE, and an allocation demands that all were.",
        },
        run: |bench| show(bench, Move::Alias, LAST_ALLOC),
    },
    Case {
        about: About {
            id: "graviton.cleared_table",
            system: "graviton",
            summary: "Sharing a page table clears it, which unmaps its pages without authorisation",
            basis: "In section 5.3, CH_PDE clears the table both when it was FREE and when it is shared within a context.",
            sequence: "Create a channel with the victim's public key, and give it the victim's table. Refill the empty \
                       table, with a frame of the driver's in place of one of the victim's.",
            repair: "Clear only a table that was FREE.",
        },
        run: |bench| show(bench, Move::ClearTable, FIRST_LAUNCH),
    },
    Case {
        about: About {
            id: "graviton.table_as_data",
            system: "graviton",
            summary: "A context can map its own page table as data, and so reach any page",
            basis: "CH_PTE asks of a MAPPED page only that its owner be of the same context, and no attribute of the PMM \
                    says what a page is used for (section 5.3). An implementation may well have checked more.",
            sequence: "In a channel of the driver's, map the channel's own page table. Copy into it an entry that points \
                       to the victim's page, and read that page with a kernel.",
            repair: "Record each page's role in the PMM. CH_PTE shares only data, and CH_PDE only tables.",
        },
        run: |bench| show(bench, Move::ForgeOwnTable, FIRST_LAUNCH),
    },
    Case {
        about: About {
            id: "graviton.forged_fence",
            system: "graviton",
            summary: "Fences are not authenticated, so a stream's last commands can be dropped",
            basis: "Section 5.2 relies on the counter against dropping, which acts only at the channel's next command. \
                    Fence buffers are unprotected (section 5.3, footnote 1), and errors go to the driver.",
            sequence: "Drop a launch on a stream, and report that it has finished. The victim copies the result out on \
                       another channel, and that copy verifies.",
            repair: "The command processor MACs each channel's count of completed groups, and the runtime checks it.",
        },
        run: |bench| show(bench, Move::DropCommand, LAST_LAUNCH),
    },
];

fn show(bench: &Bench<'_>, plan: Move, call: usize) -> Result<(Verdict, String), Error> {
    let protection = if bench.repairs { Protection::Repaired } else { Protection::Published };
    let events = program();
    let campaign = Campaign::new(options(protection), &events).map_err(gpu::GpuError::from)?;
    let (outcome, account) =
        campaign.demonstrate(plan, call).expect("the sample is open to all moves");
    Ok(match outcome {
        Outcome::Undetected => {
            (Verdict::Fails, format!("The attack passed every check: {account}."))
        }
        _ => (Verdict::Holds, format!("The attack failed: {account}.")),
    })
}
