//! What the protocol costs the CPU and the command processor. Every figure is an input, from the
//! paper's tables 1 to 3 and section 7.3.

use super::kernels::{aes_rounds, sponge};
use engine::config::key;
use engine::{choice, params};
use graviton::{Api, Call, Cipher, Hash, PageSize, Step};
use units::{Bytes, Time};

choice! {
    pub enum Decryption {
        Emulated = "emulated",
        Hardware = "hardware",
    }
}

params! {
    pub struct GravitonParams {
        /// How the command processor decrypts command groups.
        decryption: Decryption = key("graviton.command_decryption").or("hardware", "Graviton, figure 11"),
        /// The runtime's time to encrypt a command group.
        encrypt: Time = key("graviton.command_encrypt").within("0ps", "1s").or("0.8us", SECTION_7_3),
        /// The time to decrypt a command group in software.
        emulated: Time = key("graviton.emulated_decrypt").within("0ps", "1s").or("3us", SECTION_7_3),
        /// The time to decrypt a command group in hardware.
        hardware: Time = key("graviton.hardware_decrypt").within("0ps", "1s").or("30ns", SECTION_7_3),
        /// The cipher of secure copies.
        cipher: Cipher = key("graviton.cipher").or("aes-256", "Graviton, 7.2"),
        /// The hash of secure copies.
        hash: Hash = key("graviton.hash").or("marsupilami14", "Graviton, 7.2"),
        /// The cycles for which a warp's look-up in an AES table holds its SM's load-store unit. Tables in shared memory would take about 4.
        lookup: u32 = key("graviton.aes_lookup_cycles").within("1", "1024").or("40", "fitted to the AES-GPU row of Graviton's table 2, at 64 MB"),
        /// The bytes that one thread of the tree hash takes.
        leaf: Bytes = key("graviton.hash_leaf").within("512B", "64KiB").or("4KiB", "assumed: the SHA3-GPU row of Graviton's table 2 is flat from there"),
        /// What attestation and key generation add to creating a context.
        create: Time = key("graviton.context_create").within("0ps", "10s").or("174.98ms", TABLE_3),
        /// What scrubbing adds to destroying a context.
        destroy: Time = key("graviton.context_destroy").within("0ps", "10s").or("12.43ms", TABLE_3),
        /// What measurement and set-up add to loading a module, apart from the secure copy of its code.
        module: Time = key("graviton.module_load").within("0ps", "10s").or("83.55ms", TABLE_3),
    }
}

const SECTION_7_3: &str = "input: Graviton, 7.3";
const TABLE_3: &str = "input: Graviton, table 3, secure less normal";

/// The parts of Graviton's time, as statistics name them.
#[derive(Clone, Copy)]
pub enum Part {
    Context,
    Memory,
    Command,
    CpuCipher,
    CpuHash,
    GpuHash,
    GpuCipher,
}

pub const PARTS: [&str; 7] =
    ["context", "memory", "command", "cpu_cipher", "cpu_hash", "gpu_hash", "gpu_cipher"];

const MICROSECOND: f64 = 1e6;
const MILLISECOND: f64 = 1e9;

/// Table 2, in milliseconds, for AES-256 and Marsupilami14.
const COPY_BYTES: [u64; 5] = [4 << 10, 64 << 10, 256 << 10, 4 << 20, 64 << 20];
const CPU_CIPHER: [f64; 5] = [0.01, 0.05, 0.10, 1.46, 25.45];
const CPU_HASH: [f64; 5] = [0.02, 0.11, 0.34, 3.19, 51.79];

/// Table 3, secure less normal, in microseconds, for small pages and for big ones.
const ALLOC: [f64; 2] = [170.0, 400.0];
const FREE: [f64; 2] = [250.0, 610.0];
/// The entries of table 1's CH_PTE. We take table 3's objects to have as many.
const ENTRIES: u32 = 8;

impl GravitonParams {
    /// What a call takes over its unprotected form, apart from any secure copy. Tables 2 and 3
    /// include their calls' commands.
    pub fn price(&self, call: &Call) -> Option<(Part, Time)> {
        let commands = || call.steps.iter().copied().map(command).sum::<f64>();
        let beyond_table_3 = |extra: [f64; 2], size: PageSize| {
            let micros = extra[size as usize] + commands() - command(Step::Pte(size, ENTRIES));
            Time((micros * MICROSECOND).round() as u64)
        };
        Some(match call.api {
            Api::CreateContext => (Part::Context, self.create),
            Api::DestroyContext => (Part::Context, self.destroy),
            Api::LoadModule { .. } => (Part::Context, self.module),
            Api::Alloc(size) => (Part::Memory, beyond_table_3(ALLOC, size)),
            Api::Free(size) => (Part::Memory, beyond_table_3(FREE, size)),
            Api::Stream => (Part::Context, Time((commands() * MICROSECOND).round() as u64)),
            Api::Copy { .. } => return None,
            Api::Command => {
                let decrypt = match self.decryption {
                    Decryption::Emulated => self.emulated,
                    Decryption::Hardware => self.hardware,
                };
                (Part::Command, Time(self.encrypt.0 + decrypt.0))
            }
        })
    }

    /// The CPU's part of a secure copy. Other suites are scaled by their rounds for each byte.
    pub fn on_cpu(&self, bytes: u64) -> [(Part, Time); 2] {
        let cipher = f64::from(aes_rounds(self.cipher)) / f64::from(aes_rounds(Cipher::Aes256));
        let per_byte = |(rate, rounds): (u64, u32)| f64::from(rounds) / rate as f64;
        let hash = per_byte(sponge(self.hash)) / per_byte(sponge(Hash::Marsupilami14));
        let time =
            |row, scale: f64| Time((interpolate(row, bytes) * scale * MILLISECOND).round() as u64);
        [(Part::CpuCipher, time(&CPU_CIPHER, cipher)), (Part::CpuHash, time(&CPU_HASH, hash))]
    }
}

/// Table 1 without its base, which an unprotected driver also pays, in microseconds.
fn command(step: Step) -> f64 {
    let checks = |eight: f64, entries: u32| eight * f64::from(entries) / f64::from(ENTRIES);
    match step {
        Step::Create => 13.0 + 2246.0 + 11.0 + 58.0,
        Step::Destroy => 10592.0 + 23.0 + 68.0,
        Step::Pde(PageSize::Small) => 104.0 + 3783.0 + 62.0,
        Step::Pde(PageSize::Big) => 62.0 + 57.0 + 63.0,
        Step::Pte(PageSize::Small, entries) => checks(14.0, entries) + 21.0 + 82.0,
        Step::Pte(PageSize::Big, entries) => checks(297.0, entries) + 21.0 + 78.0,
        Step::Measure | Step::Group => 0.0,
    }
}

/// Straight between the table's sizes and past its last, and flat before its first.
fn interpolate(row: &[f64; 5], bytes: u64) -> f64 {
    let above = COPY_BYTES.partition_point(|&size| size < bytes).clamp(1, row.len() - 1);
    let (from, to) = (COPY_BYTES[above - 1], COPY_BYTES[above]);
    let share = bytes.saturating_sub(from) as f64 / (to - from) as f64;
    row[above - 1] + (row[above] - row[above - 1]) * share
}

#[cfg(test)]
mod tests {
    use super::*;
    use engine::config::Config;

    fn micros(settings: &[(&str, &str)], api: Api, steps: &[Step]) -> f64 {
        let mut config = Config::default();
        settings.iter().for_each(|(key, value)| config.set(key, value, "test"));
        let params: GravitonParams = config.read().unwrap();
        params.price(&Call { api, steps: steps.into() }).unwrap().1.0 as f64 / MICROSECOND
    }

    #[test]
    fn the_cpu_follows_table_2_at_between_and_beyond_its_sizes() {
        let params: GravitonParams = Config::default().read().unwrap();
        let copy =
            |bytes| params.on_cpu(bytes).map(|(_, time)| time.0).iter().sum::<u64>() / 1_000_000;
        assert_eq!([1, 4 << 10, 4 << 20, 64 << 20].map(copy), [30, 30, 4_650, 77_240]);
        assert_eq!(copy(34 << 20), (4_650 + 77_240) / 2);
        assert_eq!(copy(124 << 20), 77_240 + (77_240 - 4_650));
    }

    #[test]
    fn an_allocation_pays_table_3_and_table_1_for_what_it_needs_beyond_that() {
        let (size, alloc) = (PageSize::Big, Api::Alloc(PageSize::Big));
        assert_eq!(micros(&[], alloc, &[Step::Pte(size, 8)]), 400.0);
        assert_eq!(
            micros(&[], alloc, &[Step::Pde(size), Step::Pte(size, 16)]),
            400.0 + 182.0 + 297.0
        );
    }

    #[test]
    fn a_launch_pays_for_the_chosen_decryption() {
        let launch = |how| micros(&[("graviton.command_decryption", how)], Api::Command, &[]);
        assert_eq!([launch("emulated"), launch("hardware")], [3.8, 0.83]);
    }
}
