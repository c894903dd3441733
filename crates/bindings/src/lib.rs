//! `sealsim._core`: the simulator for Python. Requests and results cross as JSON text.

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sim::pmem::{self, PmemPlan};
use sim::{Interrupt, Plan};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use trace::Trace;
use trace::pmem::PmemTrace;

create_exception!(
    sealsim,
    InputError,
    PyException,
    "Bad input. The message names the cause and the place."
);

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

#[pymodule]
mod _core {
    use super::*;

    #[pymodule_export]
    use super::InputError;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const COMMIT: &str = env!("SEALSIM_COMMIT");
    #[pymodule_export]
    const RUSTC: &str = env!("SEALSIM_RUSTC");

    /// Checks a request, and gives the device that its programs see.
    #[pyfunction]
    fn profile(request: &str) -> PyResult<String> {
        let request = decode(request)?;
        if PmemPlan::is_meant_by(&request) {
            return encode(
                PmemPlan::new(&request).map(|plan| json!({"pmem_cores": plan.params.cores})),
            );
        }
        encode(Plan::new(&request).map(|plan| plan.profile()))
    }

    #[pyfunction]
    fn run(py: Python<'_>, request: &str, trace: PathBuf, verify: bool) -> PyResult<String> {
        let request = decode(request)?;
        if PmemPlan::is_meant_by(&request) {
            return on_pmem(py, &request, &trace, pmem::run, verify);
        }
        interruptible(py, |interrupt| {
            sim::run(&Plan::new(&request)?, &Arc::new(Trace::open(&trace)?), verify, interrupt)
        })
    }

    #[pyfunction]
    fn attack(py: Python<'_>, request: &str, trace: PathBuf, options: &str) -> PyResult<String> {
        let (request, options) = (decode(request)?, decode(options)?);
        if PmemPlan::is_meant_by(&request) {
            return on_pmem(py, &request, &trace, pmem::attack, options);
        }
        interruptible(py, |interrupt| {
            sim::attack(&Plan::new(&request)?, &Arc::new(Trace::open(&trace)?), options, interrupt)
        })
    }

    #[pyfunction]
    fn crash(py: Python<'_>, request: &str, trace: PathBuf, options: &str) -> PyResult<String> {
        on_pmem(py, &decode(request)?, &trace, pmem::crash, decode(options)?)
    }

    #[pyfunction]
    fn import_pmtrace(
        py: Python<'_>,
        program: PathBuf,
        logs: Vec<PathBuf>,
        header: &str,
        trace: PathBuf,
    ) -> PyResult<()> {
        let header = decode(header)?;
        py.detach(|| trace::pmem::import(&program, &logs, &header, &trace)).map_err(refuse)
    }

    #[pyfunction]
    fn is_pmem_trace(trace: PathBuf) -> bool {
        PmemTrace::recognises(&trace)
    }

    #[pyfunction]
    fn flaws(system: Option<&str>, presets: PathBuf) -> PyResult<String> {
        encode(sim::flaws(system, &presets))
    }

    #[pyfunction]
    fn catalog(presets: PathBuf) -> PyResult<String> {
        encode(sim::catalog(&presets))
    }

    #[pyfunction]
    fn describe_machine(machine: &str, presets: PathBuf) -> PyResult<String> {
        encode(sim::describe_machine(machine, &presets))
    }

    /// Gives what the import could not carry over exactly.
    #[pyfunction]
    fn import_accel_sim(
        py: Python<'_>,
        source: PathBuf,
        target: PathBuf,
        header: &str,
    ) -> PyResult<String> {
        let (header, mut signals) = (decode(header)?, Ok(()));
        let report = py.detach(|| {
            trace::accelsim::import(&source, &target, &header, &mut || {
                signals = Python::attach(|py| py.check_signals());
                signals.is_err()
            })
        });
        signals?;
        encode(Ok(report.map_err(refuse)?))
    }

    #[pyfunction]
    fn trace_events(trace: PathBuf) -> PyResult<String> {
        encode(Ok(Trace::open(&trace).map_err(refuse)?.events))
    }

    #[pyfunction]
    fn summarise_trace(py: Python<'_>, trace: PathBuf) -> PyResult<String> {
        if PmemTrace::recognises(&trace) {
            return encode(py.detach(|| pmem::summarise_trace(&trace)));
        }
        encode(py.detach(|| sim::summarise_trace(&trace)))
    }
}

type PmemExperiment<O, T> = fn(&PmemPlan, &Arc<PmemTrace>, O, &Interrupt) -> Result<T, sim::Error>;

fn on_pmem<O: Send, T: Serialize + Send>(
    py: Python<'_>,
    request: &sim::Request,
    trace: &Path,
    experiment: PmemExperiment<O, T>,
    options: O,
) -> PyResult<String> {
    interruptible(py, |interrupt| {
        experiment(&PmemPlan::new(request)?, &Arc::new(PmemTrace::open(trace)?), options, interrupt)
    })
}

/// Runs a job without the GIL, on a thread of its own so that this one can notice Ctrl-C.
fn interruptible<T: Serialize + Send>(
    py: Python<'_>,
    job: impl FnOnce(&Interrupt) -> Result<T, sim::Error> + Send,
) -> PyResult<String> {
    let interrupt = &Interrupt::default();
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || sender.send(job(interrupt)).is_ok());
            loop {
                match receiver.recv_timeout(SIGNAL_CHECK) {
                    Ok(result) => return encode(result),
                    Err(mpsc::RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| interrupt.raise())?,
                    // The job panicked, which the end of the scope passes on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(String::new()),
                }
            }
        })
    })
}

fn decode<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(refuse)
}

fn encode(result: Result<impl Serialize, sim::Error>) -> PyResult<String> {
    serde_json::to_string(&result.map_err(refuse)?).map_err(refuse)
}

fn refuse(error: impl ToString) -> PyErr {
    InputError::new_err(error.to_string())
}
