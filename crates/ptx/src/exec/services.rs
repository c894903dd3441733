//! What a kernel needs from the runtime.

use trace::Flag;

pub trait Services {
    /// Takes each warp's runs, for one block after another in order.
    fn block(&mut self, warps: &[&[u8]]) -> Result<(), String>;
    /// Prints one piece of a format: plain text, or a conversion with its argument.
    fn print(&mut self, format: &[u8], argument: Option<PrintArg>);
    /// The fault that follows is this one.
    fn assertion_failed(&mut self, message: String);
    /// Lets a load from outside all memory give zero, or refuses it with advice for the user.
    fn allow_stray_load(&mut self, would_pass_on_gpu: bool) -> Result<(), String>;
    /// Comes once for each instruction that strays.
    fn note_stray_load(&mut self, place: &str);
    /// Whether the host's threads can write there while a kernel runs.
    fn is_on_host(&self, addr: u64) -> bool;
    /// Gives nothing if the device's heap is full.
    fn malloc(&mut self, bytes: u64) -> Option<u64>;
    /// Tells whether `malloc` gave the address.
    fn free(&mut self, addr: u64) -> bool;
    fn call_runtime(&mut self, call: RuntimeCall<'_>) -> Result<Reply, String>;
}

#[derive(Debug, PartialEq)]
pub enum PrintArg {
    Integer(u64),
    Double(f64),
    Text(Vec<u8>),
}

/// One thread's call to the device's runtime library.
pub struct RuntimeCall<'a> {
    pub name: &'a str,
    pub arguments: &'a [u64],
    pub block: u64,
    pub thread: u32,
}

#[derive(Default)]
pub struct Reply {
    pub value: u64,
    /// Bytes to store at a generic address.
    pub output: (u64, Vec<u8>),
    /// For replay.
    pub signals: Option<Flag>,
    pub awaits: Option<Flag>,
    /// Whether the execution must stop once the warp has made the call.
    pub pauses: bool,
}
