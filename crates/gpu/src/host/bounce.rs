//! An encrypted transfer through a bounce buffer: the CPU's cipher, the link, and the cipher of the
//! GPU's copy engine. A [`Codec`] decides the keys and IVs.

use super::{Load, Overheads, Port, Purpose};
use crate::Scale;
use audit::Packet;
use engine::config::{Config, ConfigError, key};
use engine::{Resource, Stats, Task, choice, params, statistics};
use secure::Suite;
use units::{Bandwidth, Cycles, Frequency, Node, PAGE, Route, Time};

choice! {
    pub enum Cipher {
        /// One thread: the kernel's for pages, and OpenSSL's for copies.
        Software = "software",
        Threads = "threads",
        /// The memory-encryption engine, set up for GCM.
        Engine = "engine",
    }
}

params! {
    pub struct CipherParams {
        /// The CPU's cipher. Threads and engine are the paper's MT and X variants.
        cipher: Cipher = key("cc.cipher").or("software", "LÆGIS, III"),
        /// Software's time for one 4 KiB page that migrates.
        page_time: Time = key("cc.page_time").within("0ps", "1ms").or("2.98us", "LÆGIS, III"),
        /// How long the CPU and the GPU take to keep in step over each page that is encrypted as it migrates, beside the cipher's time.
        sync_time: Time = key("cc.sync_time").within("0ps", "1ms").or("7.3us", "measured on an H100 (Yang, Sonji and Jog, ISPASS 2025): what a page adds under CC beside its AES, as the median of nw, ATAX and GESUMMV"),
        /// Software's rate for explicit copies.
        copy_bandwidth: Bandwidth = key("cc.copy_bandwidth").within("10MB/s", "10TB/s").or("3.03GB/s", "LÆGIS, VIII-A: OpenSSL 3.0"),
        /// The rate of four threads.
        threads_bandwidth: Bandwidth = key("cc.threads_bandwidth").within("10MB/s", "10TB/s").or("7GB/s", "LÆGIS, VIII-B"),
        /// What each use of the threads costs.
        threads_dispatch: Time = key("cc.threads_dispatch").within("0ps", "1ms").or("4us", "assumed: one of table II's thread switches to start them, and one to go on"),
        /// The engine's clock. It fills in 40 cycles, and then does 16 B in each (section VIII-B).
        engine_clock: Frequency = key("cc.engine_clock").within("10MHz", "10GHz").or("2.1GHz", "LÆGIS, table II"),
        /// What each use of the engine costs.
        engine_setup: Time = key("cc.engine_setup").within("0ps", "1ms").or("0ps", "LÆGIS gives none"),
        /// The rate of the cipher in a GPU's copy engine.
        gpu_bandwidth: Bandwidth = key("cc.gpu_bandwidth").within("10MB/s", "10TB/s").or("64GB/s", "assumed: it keeps up with PCIe"),
        /// Core cycles through the cipher in a GPU's copy engine.
        gpu_latency: Cycles = key("cc.gpu_latency").within("0", "100000").or("40", "assumed: as the CPU's engine"),
    }
}

statistics! {
    pub struct CipherStatistics {
        /// The CPU's time on pages that migrated to a GPU and were not ready
        ENCRYPT_CYCLES: Cycles = "cc.encrypt_cycles",
        /// The CPU's time on pages that migrated from a GPU
        DECRYPT_CYCLES: Cycles = "cc.decrypt_cycles",
        /// The CPU's time keeping in step with the GPUs over pages that were not ready
        SYNC_CYCLES: Cycles = "cc.sync_cycles",
        /// The CPU's time on the cryptography of explicit copies
        COPY_CYCLES: Cycles = "cc.copy_cipher_cycles",
        /// The GPUs' time on decryption
        GPU_DECRYPT_CYCLES: Cycles = "cc.gpu_decrypt_cycles",
    }
}

/// A tag, or a shorter tag and what the codec adds to it.
const TRAILER_BYTES: u32 = 16;

/// Encrypts and checks the packets that a [`Bounce`] carries.
pub trait Codec<S: Suite> {
    /// Encrypts a packet. Also tells whether that had been done ahead of time.
    fn seal(
        &mut self,
        port: &mut Port<'_, S>,
        plain: &Packet<S::Sector>,
    ) -> (Packet<S::Sector>, bool);

    /// Decrypts what was found in place of a packet, whose route and address the receiver knows
    /// from its authenticated command. Tells whether it is genuine.
    fn open(
        &mut self,
        port: &mut Port<'_, S>,
        command: (Route, u64),
        found: &mut Packet<S::Sector>,
    ) -> bool;

    /// Ends when a GPU has the IV for a load.
    fn fetch_iv(&mut self, _port: &mut Port<'_, S>, _gpu: usize, load: &Load) -> Task {
        load.ready
    }
}

#[derive(Clone)]
pub struct Bounce {
    pub overheads: Overheads,
    params: CipherParams,
    clock: Frequency,
    scale: Scale,
    /// With cryptography hidden, there are none.
    gpu_ciphers: Vec<[Resource; 2]>,
    encrypt_cycles: u64,
    decrypt_cycles: u64,
    sync_cycles: u64,
    copy_cycles: u64,
    gpu_decrypt_cycles: u64,
}

impl Bounce {
    pub fn new<S: Suite>(
        config: &Config,
        port: &mut Port<'_, S>,
        is_ideal: bool,
    ) -> Result<Self, ConfigError> {
        let mut params: CipherParams = config.read()?;
        let machine = port.config().clone();
        params.gpu_bandwidth = machine.scale.rate(params.gpu_bandwidth);
        let rate = machine.bytes_per_cycle(params.gpu_bandwidth);
        let pair =
            |_| [(); 2].map(|()| port.plan().add_resource("gpu_cipher", rate, params.gpu_latency));
        let mut overheads: Overheads = config.read()?;
        if is_ideal {
            overheads.fault = Time(0);
        }
        Ok(Self {
            overheads,
            gpu_ciphers: (0..if is_ideal { 0 } else { machine.gpus() }).map(pair).collect(),
            clock: machine.sm.clock,
            scale: machine.scale,
            params,
            encrypt_cycles: 0,
            decrypt_cycles: 0,
            sync_cycles: 0,
            copy_cycles: 0,
            gpu_decrypt_cycles: 0,
        })
    }

    /// Pages go one by one, so encryption overlaps the link. Only neighbours that were encrypted
    /// ahead of time, or for free, share a transfer (LÆGIS, VI). A copy fills its buffer first.
    pub fn carry<S: Suite>(
        &mut self,
        port: &mut Port<'_, S>,
        codec: &mut impl Codec<S>,
        (route, purpose): (Route, Purpose),
        loads: &mut [Load],
    ) {
        let to_gpu = route.from == Node::CPU;
        let gpu = route.to.as_gpu().or(route.from.as_gpu()).unwrap_or(0);
        if purpose == Purpose::Copy && to_gpu {
            self.cipher_buffer(port, "encrypt", loads);
        }
        let mut last = None;
        for load in loads.iter_mut() {
            let is_prepared = exchange(port, codec, route, purpose, load);
            let is_in_step = purpose == Purpose::Migration && !is_prepared && !self.is_ideal();
            let [cipher, sync] = match is_in_step {
                true => [self.page_time(), self.cycles(self.params.sync_time)],
                false => [Cycles(0); 2],
            };
            let before = std::mem::replace(&mut last, (!is_in_step).then_some(*load));
            let starts = is_in_step || purpose != Purpose::Launch && !load.follows(before, purpose);
            self.sync_cycles += sync.0;
            if to_gpu {
                self.encrypt_cycles += cipher.0;
                load.ready = port.work("encrypt", cipher + sync, load.ready);
                load.ready = cross(port, route, load, starts);
            }
            load.ready = codec.fetch_iv(port, gpu, load);
            if let Some(engines) = self.gpu_ciphers.get(gpu) {
                let cycles = f64::from(load.bytes)
                    / port.config().bytes_per_cycle(self.params.gpu_bandwidth);
                self.gpu_decrypt_cycles += u64::from(to_gpu) * cycles as u64;
                load.ready =
                    port.plan().occupy(engines[usize::from(to_gpu)], load.bytes, load.ready);
            }
            if !to_gpu {
                self.decrypt_cycles += cipher.0;
                load.ready = cross(port, route, load, starts);
                load.ready = port.work("decrypt", cipher + sync, load.ready);
            }
        }
        if purpose == Purpose::Copy && !to_gpu {
            self.cipher_buffer(port, "decrypt", loads);
        }
    }

    /// The CPU's time for a page that migrates.
    pub fn page_time(&self) -> Cycles {
        self.cipher_time(PAGE, self.params.page_time)
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(CipherStatistics::ENCRYPT_CYCLES, self.encrypt_cycles);
        stats.add(CipherStatistics::DECRYPT_CYCLES, self.decrypt_cycles);
        stats.add(CipherStatistics::SYNC_CYCLES, self.sync_cycles);
        stats.add(CipherStatistics::COPY_CYCLES, self.copy_cycles);
        stats.add(CipherStatistics::GPU_DECRYPT_CYCLES, self.gpu_decrypt_cycles);
    }

    fn cipher_buffer<S: Suite>(
        &mut self,
        port: &mut Port<'_, S>,
        activity: &'static str,
        loads: &mut [Load],
    ) {
        let bytes = loads.iter().map(|load| u64::from(load.bytes)).sum();
        let cycles = self.cipher_time(bytes, self.params.copy_bandwidth.time(bytes));
        let filled = loads.iter().fold(Task::DONE, |all, load| port.plan().both(all, load.ready));
        let done = port.work(activity, cycles, filled);
        self.copy_cycles += cycles.0;
        loads.iter_mut().for_each(|load| load.ready = done);
    }

    fn cipher_time(&self, bytes: u64, in_software: Time) -> Cycles {
        let params = &self.params;
        self.cycles(match params.cipher {
            _ if self.is_ideal() => Time(0),
            Cipher::Software => in_software,
            Cipher::Threads => {
                Time(params.threads_dispatch.0 + params.threads_bandwidth.time(bytes).0)
            }
            Cipher::Engine => Time(
                params.engine_setup.0 + params.engine_clock.time(Cycles(40 + bytes.div_ceil(16))).0,
            ),
        })
    }

    fn is_ideal(&self) -> bool {
        self.gpu_ciphers.is_empty()
    }

    fn cycles(&self, work: Time) -> Cycles {
        self.clock.cycles(self.scale.time(work))
    }
}

fn cross<S: Suite>(port: &mut Port<'_, S>, route: Route, load: &Load, starts: bool) -> Task {
    let set_up = if starts { port.set_up_transfer(route, load.ready) } else { Task::DONE };
    let crossed = port.cross(route, load.bytes, TRAILER_BYTES, load.ready);
    port.plan().both(set_up, crossed)
}

/// Moves a load's bytes, and tells whether they had been encrypted ahead of time.
fn exchange<S: Suite>(
    port: &mut Port<'_, S>,
    codec: &mut impl Codec<S>,
    route: Route,
    purpose: Purpose,
    load: &Load,
) -> bool {
    let plain = port.plaintext(route, purpose, load);
    let (sealed, is_prepared) = codec.seal(port, &plain);
    let empty = || Packet::new(plain.kind, route, 0, Vec::new());
    let mut found = port.exchange(sealed).unwrap_or_else(empty);
    let is_genuine = codec.open(port, (route, plain.address), &mut found);
    port.check(is_genuine, "check of the GCM tag", route);
    port.deliver(&plain, found.body);
    is_prepared
}
