//! One context of a program: its runtime, the driver and the GPU under it, and its oracle.

use crate::crypto::Random;
use crate::crypto::attestation::{Authority, Platform};
use crate::crypto::copy::CopySuite;
use crate::device::engines::MOST_PARAMETER_BYTES;
use crate::device::{Device, Step};
use crate::driver::{Driver, Honest};
use crate::geometry::{Chid, Geometry, PageSize, Pages};
use crate::messages::{Command, Data, Fault, Request, Response};
use crate::oracle::{Oracle, secret};
use crate::rules::Rules;
use crate::runtime::{Alarm, Runtime, Trust};
use rand::SeedableRng;
use std::collections::BTreeMap;
use units::VirtAddr;

/// What a runtime was asked to do, and the commands that it took.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub api: Api,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    CreateContext,
    DestroyContext,
    LoadModule {
        bytes: u64,
    },
    Alloc(PageSize),
    Free(PageSize),
    /// A stream is created or destroyed.
    Stream,
    /// To or from the host.
    Copy {
        bytes: u64,
    },
    /// A launch, a memset or a copy within the GPU.
    Command,
}

/// Whoever answers a runtime's requests, given the machinery of an honest driver.
pub type Serve<'a> = &'a mut dyn FnMut(&mut Honest, Request) -> Result<Response, Fault>;

#[derive(Clone)]
pub struct Context {
    pub calls: Vec<Call>,
    /// How many of the program's modules it has loaded.
    pub modules: usize,
    runtime: Runtime,
    host: Host,
    main: Chid,
    streams: BTreeMap<u64, Chid>,
    code: VirtAddr,
    /// Stands for memory that the program did not get from `cudaMalloc`.
    window: Option<Pages>,
    secrets: u32,
}

#[derive(Clone)]
struct Host {
    driver: Honest,
    /// A run that is only timed has none, and leaves out the bytes of its copies.
    oracle: Option<Oracle>,
}

/// The way from a runtime to its driver, which the oracle can read.
struct Wire<'a> {
    host: &'a mut Host,
    serve: Serve<'a>,
}

impl Host {
    fn wire<'a>(&'a mut self, serve: Serve<'a>) -> Wire<'a> {
        Wire { host: self, serve }
    }
}

impl Driver for Wire<'_> {
    fn serve(&mut self, request: Request) -> Result<Response, Fault> {
        let Host { driver, oracle } = &mut *self.host;
        let Some(oracle) = oracle else { return (self.serve)(driver, request) };
        oracle.snoop(request.payload());
        if let Request::Submit { group, .. } = &request {
            oracle.snoop_group(group);
        }
        (self.serve)(driver, request).inspect(|response| oracle.snoop(response.payload()))
    }
}

impl Context {
    pub fn create(
        (geometry, rules, suite): (Geometry, Rules, CopySuite),
        verify: bool,
        random: &mut Random,
        serve: Serve<'_>,
    ) -> Result<Self, Alarm> {
        let mut authority = Authority::new(random);
        let trust = Trust { root: authority.root(), geometry, rules, suite };
        let identity = authority.manufacture(random);
        let device = Device::new(geometry, rules, identity, Random::from_rng(random));
        let driver = Honest::boot(device, authority, Platform::PRODUCTION);
        let mut host = Host { driver, oracle: verify.then(|| Oracle::new(geometry)) };
        let mut runtime = Runtime::new(trust, Random::from_rng(random));
        let main = runtime.create_channel(&mut host.wire(serve))?;
        let (calls, modules, streams, code, window, secrets) = Default::default();
        let mut context =
            Self { calls, modules, runtime, host, main, streams, code, window, secrets };
        context.note(Api::CreateContext);
        Ok(context)
    }

    pub fn destroy(&mut self, serve: Serve<'_>) -> Result<(), Alarm> {
        self.synchronize(serve)?;
        self.check_memory();
        self.runtime.destroy_channel(&mut self.host.wire(serve), self.main)?;
        self.note(Api::DestroyContext);
        for chid in self.runtime.channels() {
            self.runtime.destroy_channel(&mut self.host.wire(serve), chid)?;
            self.note(Api::Stream);
        }
        Ok(())
    }

    /// Streams beyond the GPU's channels share the first.
    pub fn create_stream(&mut self, stream: u64, serve: Serve<'_>) -> Result<(), Alarm> {
        match self.runtime.create_channel(&mut self.host.wire(serve)) {
            Err(Alarm::Driver(Fault::OutOfChannels)) => {}
            chid => drop(self.streams.insert(stream, chid?)),
        }
        self.note(Api::Stream);
        Ok(())
    }

    pub fn destroy_stream(&mut self, stream: u64, serve: Serve<'_>) -> Result<(), Alarm> {
        if let Some(chid) = self.streams.remove(&stream) {
            self.runtime.destroy_channel(&mut self.host.wire(serve), chid)?;
            self.note(Api::Stream);
        }
        Ok(())
    }

    pub fn load_module(&mut self, bytes: u64, serve: Serve<'_>) -> Result<(), Alarm> {
        self.runtime.load_copy_kernels(&mut self.host.wire(serve), self.main)?;
        self.code = self.map(bytes, serve)?.start;
        self.upload(self.main, self.code, bytes, serve)?;
        self.modules += 1;
        self.note(Api::LoadModule { bytes });
        Ok(())
    }

    pub fn allocate(&mut self, bytes: u64, serve: Serve<'_>) -> Result<Pages, Alarm> {
        self.map(bytes, serve).inspect(|pages| self.note(Api::Alloc(pages.size)))
    }

    pub fn free(&mut self, pages: Pages, serve: Serve<'_>) -> Result<(), Alarm> {
        self.runtime.free(&mut self.host.wire(serve), pages.start)?;
        self.host.oracle.iter_mut().for_each(|oracle| oracle.free(pages.start));
        self.note(Api::Free(pages.size));
        Ok(())
    }

    pub fn window(&mut self, bytes: u64, serve: Serve<'_>) -> Result<VirtAddr, Alarm> {
        let geometry = self.host.driver.geometry();
        if let Some(small) = self.window.take_if(|pages| geometry.bytes_of(*pages) < bytes) {
            self.free(small, serve)?;
        }
        let pages = self.window.map_or_else(|| self.allocate(bytes, serve), Ok)?;
        Ok(self.window.insert(pages).start)
    }

    pub fn copy_in(
        &mut self,
        stream: u64,
        to: VirtAddr,
        bytes: u64,
        serve: Serve<'_>,
    ) -> Result<(), Alarm> {
        self.upload(self.channel(stream), to, bytes, serve)?;
        self.note(Api::Copy { bytes });
        Ok(())
    }

    pub fn copy_out(
        &mut self,
        stream: u64,
        from: VirtAddr,
        bytes: u64,
        serve: Serve<'_>,
    ) -> Result<(), Alarm> {
        let (chid, elided) = (self.channel(stream), self.host.oracle.is_none());
        let wire = &mut self.host.wire(serve);
        let data = self.runtime.copy_out(wire, chid, (from, bytes), elided)?;
        self.host.oracle.iter_mut().for_each(|oracle| oracle.check_read(from, bytes, &data));
        self.note(Api::Copy { bytes });
        Ok(())
    }

    /// With no source, a memset.
    pub fn copy_within(
        &mut self,
        stream: u64,
        (to, from): (VirtAddr, Option<VirtAddr>),
        bytes: u64,
        serve: Serve<'_>,
    ) -> Result<(), Alarm> {
        self.host.oracle.iter_mut().for_each(|oracle| oracle.copy(to, from, bytes));
        let command = match from {
            Some(from) => Command::CopyWithin { to, from, bytes },
            None => Command::Clear { start: to, bytes },
        };
        self.command(stream, &command, serve)
    }

    pub fn launch(&mut self, stream: u64, parameters: u32, serve: Serve<'_>) -> Result<(), Alarm> {
        // The grid and the block come with the kernel's own parameters.
        let bytes = (u64::from(parameters) + 24).min(MOST_PARAMETER_BYTES as u64);
        let parameters = self.secret(bytes);
        self.host.oracle.iter_mut().for_each(|oracle| oracle.history.add(&parameters));
        self.command(stream, &Command::Launch { code: self.code, parameters }, serve)
    }

    pub fn synchronize(&mut self, serve: Serve<'_>) -> Result<(), Alarm> {
        self.runtime.synchronize(&mut self.host.wire(serve))?;
        self.check_history();
        Ok(())
    }

    pub fn is_settled(&self) -> bool {
        self.runtime.is_settled()
    }

    pub fn check_memory(&mut self) {
        let Host { driver, oracle: Some(oracle) } = &mut self.host else { return };
        self.runtime
            .channels()
            .into_iter()
            .for_each(|chid| oracle.check_memory(&driver.device, chid));
    }

    pub fn take_findings(&mut self) -> Vec<(audit::FindingKind, String)> {
        self.host
            .oracle
            .as_mut()
            .map(|oracle| std::mem::take(&mut oracle.findings))
            .unwrap_or_default()
    }

    fn check_history(&mut self) {
        if let Some(oracle) = self.host.oracle.as_mut().filter(|_| self.runtime.is_settled()) {
            oracle.check_history(&self.host.driver.device);
        }
    }

    fn map(&mut self, bytes: u64, serve: Serve<'_>) -> Result<Pages, Alarm> {
        let pages = self.runtime.allocate(&mut self.host.wire(serve), bytes)?;
        if let Some(oracle) = &mut self.host.oracle {
            oracle.allocate(&self.host.driver.device, self.main, pages);
        }
        Ok(pages)
    }

    fn upload(
        &mut self,
        chid: Chid,
        to: VirtAddr,
        bytes: u64,
        serve: Serve<'_>,
    ) -> Result<(), Alarm> {
        let plain = self.host.oracle.is_some().then(|| self.secret(bytes));
        if let (Some(oracle), Some(plain)) = (&mut self.host.oracle, &plain) {
            oracle.write(to, plain);
        }
        let data = plain.map_or(Data::Elided, Data::Bytes);
        self.runtime.copy_in(&mut self.host.wire(serve), chid, (to, bytes), data)
    }

    fn command(&mut self, stream: u64, command: &Command, serve: Serve<'_>) -> Result<(), Alarm> {
        let chid = self.channel(stream);
        self.runtime.submit(&mut self.host.wire(serve), chid, command)?;
        self.note(Api::Command);
        Ok(())
    }

    fn channel(&self, stream: u64) -> Chid {
        self.streams.get(&stream).copied().unwrap_or(self.main)
    }

    fn secret(&mut self, bytes: u64) -> Vec<u8> {
        self.secrets = self.secrets.wrapping_add(1);
        secret(self.secrets, bytes)
    }

    fn note(&mut self, api: Api) {
        self.calls.push(Call { api, steps: self.host.driver.device.take_steps() });
        self.check_history();
    }
}
