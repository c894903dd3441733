use crate::{context, host, memory, peer};
use audit::Auditor;
use engine::config::Config;
use secure::{Suite, Weakness};

/// What a machine is built from.
pub struct Setup<'a, S: Suite> {
    pub config: &'a Config,
    pub schemes: Schemes<S>,
    /// Chooses the keys.
    pub seed: u64,
    pub auditor: Auditor,
    pub weakness: Option<Weakness>,
}

/// A scheme for each boundary.
#[derive(Clone)]
pub struct Schemes<S: Suite> {
    pub context: context::Builder<S>,
    /// Without one, the peer scheme covers PCIe too.
    pub host: Option<host::Builder<S>>,
    pub peer: peer::Builder<S>,
    pub memory: memory::Builder<S>,
    /// Whether there is a host scheme or a peer scheme. Without either, the context scheme covers copies.
    pub protect_pcie: bool,
}

impl<S: Suite> Default for Schemes<S> {
    fn default() -> Self {
        Self {
            context: context::Unprotected::build,
            host: None,
            peer: peer::Unprotected::build,
            memory: memory::Unprotected::build,
            protect_pcie: false,
        }
    }
}
