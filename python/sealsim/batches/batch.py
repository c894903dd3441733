"""Records each trace once, and shares out the tasks that the store has no result for."""

import io
import json
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sealsim._core import InputError
from sealsim.batches.store import Store
from sealsim.batches.tasks import Replay, Task, attempt
from sealsim.devices import properties
from sealsim.experiments import Progress, Resolved
from sealsim.inputs import CPU_CORES, IS_VOLATILE, Workload
from sealsim.processes import Cancelled, cancellation
from sealsim.recording import Recording, record
from sealsim.results import Document, provenance
from sealsim.workloads import bundled

if TYPE_CHECKING:
    from sealsim.batches.cluster import Cluster

#: The tasks that a cluster is given at a time.
_IN_FLIGHT = 512


@dataclass(frozen=True)
class Job:
    """One scheme of a set-up, on one workload."""

    workload: Workload
    setup: Resolved
    scheme: str
    verify: bool = False


@dataclass(frozen=True)
class Outcome:
    result: Document | None = None
    error: str | None = None
    #: Whether the store already had the result.
    reused: bool = False
    #: For a job that got as far as a trace: its `trace_hash`, `compilers`, `warnings` and `header`.
    origin: Document = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    store: Store
    #: Whether its replays on GPU machines are estimates.
    fast: bool
    #: The local ones.
    cores: int
    cluster: "Cluster | None"
    progress: Progress | None

    def replay(self, jobs: Sequence[Job]) -> list[Outcome]:
        groups: dict[tuple[Workload, str], list[int]] = {}
        for index, job in enumerate(jobs):
            # A user's program sees of a CPU machine only where files lie, and may run only once.
            is_blind = CPU_CORES in job.setup.device and job.workload.name not in bundled()
            seen = IS_VOLATILE in job.setup.device if is_blind else properties(job.setup.device)
            device = json.dumps(seen)
            groups.setdefault((job.workload, device), []).append(index)
        waiting = deque(groups.values())
        with _Dispatcher(self, len(jobs)) as dispatcher:
            while waiting or dispatcher.is_busy():
                while waiting and dispatcher.wants_trace():
                    dispatcher.record({index: jobs[index] for index in waiting.popleft()})
                dispatcher.wait()
        return dispatcher.outcomes

    def compute(self, tasks: Sequence[Task]) -> list[Outcome]:
        """For tasks that need no trace."""
        with _Dispatcher(self, len(tasks)) as dispatcher:
            for index, task in enumerate(tasks):
                dispatcher.start(index, task, None)
            while dispatcher.is_busy():
                dispatcher.wait()
        return dispatcher.outcomes


@contextmanager
def open_batch(
    folder: Path,
    fast: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
    slurm: Document | None = None,
) -> Iterator[Batch]:
    """The store is `points`, in `folder`. `jobs` counts local cores, or else Slurm's jobs."""
    store, cores = Store(folder / "points"), len(os.sched_getaffinity(0))
    if scheduler is None:
        yield Batch(store, fast, jobs or cores, None, progress)
        return
    from sealsim.batches.cluster import connect

    with connect(scheduler, jobs, slurm or {}) as cluster:
        yield Batch(store, fast, min(jobs or cores, cores), cluster, progress)


@dataclass
class _Source:
    """A trace, which is kept until its last task has ended."""

    recording: Recording
    keeper: ExitStack
    users: int = 1

    def origin(self) -> Document:
        about = provenance("", self.recording.summary)
        about["warnings"] = list(self.recording.warnings)
        about["header"] = self.recording.summary.get("header", {})
        return {name: about[name] for name in ("trace_hash", "compilers", "warnings", "header")}

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            self.keeper.close()


class _Dispatcher:
    """One call's work in progress. Only the calling thread changes it."""

    def __init__(self, batch: Batch, count: int) -> None:
        self.outcomes = [Outcome()] * count
        self._batch, self._done, self._recordings = batch, 0, 0
        self._stopping = threading.Event()
        self._local = ThreadPoolExecutor(batch.cores, "", cancellation.set, (self._stopping,))
        self._remote = ThreadPoolExecutor(_IN_FLIGHT) if batch.cluster else self._local
        #: For each key that is being computed, the outcomes that wait for it.
        self._running: dict[str, list[tuple[int, Document]]] = {}
        self._computed: set[str] = set()
        #: They may write the same files, so they run one at a time.
        self._users_programs = threading.Lock()
        self._ended: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._traces = ExitStack()

    def __enter__(self) -> "_Dispatcher":
        self._report()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        with self._traces:
            self._local.shutdown(cancel_futures=True)
            self._remote.shutdown(cancel_futures=True)

    def is_busy(self) -> bool:
        return bool(self._running or self._recordings)

    def wants_trace(self) -> bool:
        """A user's traces are on the disk only while they are needed."""
        backlog = 0 if self._batch.cluster else len(self._running)
        return self._recordings + backlog < self._batch.cores

    def wait(self) -> None:
        """Handles the next thing to end."""
        self._ended.get()()
        self._report()

    def record(self, jobs: dict[int, Job]) -> None:
        keeper, first = self._traces.enter_context(ExitStack()), next(iter(jobs.values()))

        def recorded(future: Future[Recording | str]) -> None:
            self._recordings -= 1
            recording = future.result()
            if isinstance(recording, str):
                keeper.close()
                for index in jobs:
                    self._settle(index, Outcome(error=recording))
                return
            source = _Source(recording, keeper)
            for index, job in jobs.items():
                config = job.setup.configs[job.scheme]
                base = job.setup.base(job.scheme)
                simulator = job.setup.simulator.for_code(base)
                fast = self._batch.fast and CPU_CORES not in job.setup.device
                trace_hash = recording.summary["hash"]
                replay = Replay(trace_hash, base, config, job.verify, fast, simulator)
                self.start(index, replay, source)
            source.release()

        self._recordings += 1
        turn = nullcontext() if first.workload.name in bundled() else self._users_programs
        self._then(self._local.submit(_record, first, keeper, turn), recorded)

    def start(self, index: int, task: Task, source: _Source | None) -> None:
        key, origin = task.key(), source.origin() if source else {}
        if key in self._running:
            self._running[key].append((index, origin))
            return
        if (stored := self._batch.store.get(key)) is not None:
            self._settle(index, Outcome(stored, reused=key not in self._computed, origin=origin))
            return

        def computed(future: Future[Outcome]) -> None:
            for waiter, own in self._running.pop(key):
                self._settle(waiter, replace(future.result(), origin=own))
            if source:
                source.release()

        self._running[key] = [(index, origin)]
        self._computed.add(key)
        if source:
            source.users += 1
        trace = source.recording.trace if source else None
        self._then(self._remote.submit(self._compute, task, key, trace), computed)

    def _compute(self, task: Task, key: str, trace: Path | None) -> Outcome:
        """In a pool's thread. What this raises stops the whole batch."""
        cluster = self._batch.cluster
        if cluster:
            result = cluster.compute(task, trace, self._watch)
        else:
            result = attempt(task, trace, self._watch)
        if isinstance(result, str):
            return Outcome(error=result)
        self._batch.store.put(key, result)
        return Outcome(result)

    def _watch(self, *_: int) -> None:
        if self._stopping.is_set():
            raise Cancelled

    def _then(self, future: Future[Any], handle: Callable[[Future[Any]], None]) -> None:
        future.add_done_callback(lambda _: self._ended.put(lambda: handle(future)))

    def _settle(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        self._done += 1

    def _report(self) -> None:
        if self._batch.progress:
            self._batch.progress(self._done, len(self.outcomes))


def _record(job: Job, keeper: ExitStack, turn: AbstractContextManager[object]) -> Recording | str:
    """Gives why there is no trace, if there is none."""
    printed = io.StringIO()
    try:
        with turn:
            recording = keeper.enter_context(record(job.workload, job.setup.device, printed))
    except (InputError, OSError) as error:
        return str(error)
    if recording.failures:
        last = [f"its last line was: {line[:200]}" for line in printed.getvalue().splitlines()[-1:]]
        return "; ".join([*recording.failures, *last])
    return recording
