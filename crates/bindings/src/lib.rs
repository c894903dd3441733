//! `sealsim._core`: the simulator for Python. Requests and results cross as JSON text.

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sim::{Monitor, Sources, pmem};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use trace::pmem::PmemTrace;
use trace::{Ending, Trace, TraceError};

create_exception!(
    sealsim,
    InputError,
    PyException,
    "Bad input. The message names the cause and the place."
);

/// A function of the work done and all of it. By raising, it stops the experiment.
type Watch<'py> = Bound<'py, PyAny>;

/// Tells an import whether to give up.
type Stop<'a> = &'a mut dyn FnMut() -> bool;

/// The name and the folder of a user's crate.
type Crate = (String, PathBuf);

/// Its huge pages make a replay about a tenth faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    const BUILD: &str = env!("SEALSIM_BUILD");
    #[pymodule_export]
    const RUSTC: &str = env!("SEALSIM_RUSTC");

    #[pyfunction]
    fn call(text: &str, trace: PathBuf, watch: Watch<'_>) -> PyResult<String> {
        watched(watch, |monitor| sim::call(text, &trace, &[], monitor))
    }

    #[pyfunction]
    fn import_pmtrace(
        py: Python<'_>,
        program: PathBuf,
        folders: Vec<PathBuf>,
        set_up: Option<&str>,
        header: &str,
        trace: PathBuf,
    ) -> PyResult<()> {
        let header = decode(header)?;
        py.detach(|| trace::pmem::import(&program, &folders, set_up, &header, &trace))
            .map_err(refuse)
    }

    #[pyfunction]
    fn is_pmem_trace(trace: PathBuf) -> bool {
        PmemTrace::recognises(&trace)
    }

    #[pyfunction]
    fn flaws(py: Python<'_>, system: Option<&str>, presets: PathBuf) -> PyResult<String> {
        encode(py.detach(|| sim::flaws(system, &presets)))
    }

    #[pyfunction]
    fn catalog(presets: PathBuf) -> PyResult<String> {
        encode(sim::catalog(&presets))
    }

    #[pyfunction]
    fn statistics() -> PyResult<String> {
        encode(Ok(sim::statistics()))
    }

    #[pyfunction]
    fn sources(request: &str) -> PyResult<(Vec<PathBuf>, Vec<Crate>)> {
        let Sources { files, crates } = sim::sources(&decode(request)?).map_err(refuse)?;
        Ok((files, crates))
    }

    #[pyfunction]
    fn accel_sim_files(source: PathBuf) -> PyResult<Vec<PathBuf>> {
        trace::accelsim::files(&source).map_err(refuse)
    }

    /// Gives what the import could not carry over exactly. By raising, `check` stops it.
    #[pyfunction]
    fn import_accel_sim(
        py: Python<'_>,
        source: PathBuf,
        target: PathBuf,
        header: &str,
        check: Py<PyAny>,
    ) -> PyResult<String> {
        let header = decode(header)?;
        let import = |stop: Stop| trace::accelsim::import(&source, &target, &header, stop);
        encode(Ok(interruptible(py, check, import)?))
    }

    /// Converts a trace of ChampSim's or Ramulator's. By raising, `check` stops it.
    #[pyfunction]
    fn import_cpu_trace(
        py: Python<'_>,
        source: PathBuf,
        target: PathBuf,
        options: &str,
        check: Py<PyAny>,
    ) -> PyResult<()> {
        let options = decode(options)?;
        interruptible(py, check, |stop| {
            trace::pmem::foreign::import(&source, &target, &options, stop)
        })
    }

    #[pyfunction]
    fn read_ending(trace: PathBuf) -> PyResult<String> {
        encode(Ok(Ending::read(&trace).map_err(refuse)?))
    }

    #[pyfunction]
    fn append_ending(trace: PathBuf, ending: &str) -> PyResult<()> {
        decode::<Ending>(ending)?.append_to(&trace).map_err(refuse)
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

/// Runs a job without the GIL, on a thread of its own so that this one can notice Ctrl-C.
fn watched(
    watch: Watch<'_>,
    job: impl FnOnce(&Monitor) -> Result<String, sim::Error> + Send,
) -> PyResult<String> {
    let (py, watch, monitor) = (watch.py(), watch.as_unbound(), &Monitor::default());
    let look = |py: Python<'_>| {
        py.check_signals()?;
        watch.call1(py, monitor.progress()).map(drop)
    };
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let worker = scope.spawn(move || sender.send(job(monitor)).is_ok());
            loop {
                match receiver.recv_timeout(SIGNAL_CHECK) {
                    Ok(result) => return result.map_err(refuse),
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        Python::attach(look).inspect_err(|_| monitor.interrupt())?
                    }
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        // Joined here, so that the scope does not pass the job's panic on.
                        drop(worker.join());
                        return Err(PyRuntimeError::new_err("a fault in sealsim stopped the run"));
                    }
                }
            }
        })
    })
}

/// Runs an import without the interpreter's lock, until a signal comes or `check` raises.
fn interruptible<T: Send>(
    py: Python<'_>,
    check: Py<PyAny>,
    import: impl FnOnce(Stop) -> Result<T, TraceError> + Send,
) -> PyResult<T> {
    let mut signals = Ok(());
    let imported = py.detach(|| {
        import(&mut || {
            signals =
                Python::attach(|py| py.check_signals().and_then(|()| check.call0(py).map(drop)));
            signals.is_err()
        })
    });
    signals?;
    imported.map_err(refuse)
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
