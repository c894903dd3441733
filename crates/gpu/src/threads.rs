//! The CPU's threads, and what they spend their time on.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thread {
    Application,
    Driver,
    /// The one that pre-encrypts while the driver prepares a batch.
    Assistant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    Encrypt,
    Decrypt,
    PreEncrypt,
    /// Copying between pageable and pinned memory.
    Stage,
    Prepare,
    Switch,
}

impl Thread {
    pub const ALL: [Self; 3] = [Self::Application, Self::Driver, Self::Assistant];

    pub fn name(self) -> &'static str {
        match self {
            Self::Application => "application_thread",
            Self::Driver => "driver_thread",
            Self::Assistant => "assistant_thread",
        }
    }
}

impl Chore {
    pub fn name(self) -> &'static str {
        match self {
            Self::Encrypt => "encrypt",
            Self::Decrypt => "decrypt",
            Self::PreEncrypt => "pre-encrypt",
            Self::Stage => "stage",
            Self::Prepare => "prepare pages",
            Self::Switch => "switch threads",
        }
    }
}
