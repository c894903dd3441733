"""`compare`: what each of the field's baselines costs on one program, and what it gives up."""

from dataclasses import replace

from sealsim import experiments, protection
from sealsim._core import InputError
from sealsim.experiments import Observer, Setup
from sealsim.inputs import CPU_CORES, DRAM_MACHINE, Workload, natural_machine
from sealsim.quantities import energy_text, size_text
from sealsim.results import Document

SCHEMES = (
    "naive",
    "pssm",
    "encrypt-only",
    "counterless",
    "mac-in-ecc",
    "vault",
    "morphable",
    "common-counters",
    "shm",
)
#: These act on a GPU's lines, kernels and copies.
_FOR_GPUS = ("naive", "common-counters", "shm")
MACHINE = "v100"
NOTE = (
    "Storage is for the memory's whole capacity. Energy is the memory system's, without the cores. "
    f"The last column is measured, by {protection.TRIALS} attacks on a small program and a "
    "shrunken copy of the machine. It is evidence, and not proof."
)


def compare(workload: Workload, setup: Setup, observer: Observer) -> Document:
    """The set-up's schemes follow the baselines."""
    if not setup.machine:
        is_cpus = natural_machine(workload) and not workload.is_script
        setup = replace(setup, machine=DRAM_MACHINE if is_cpus else MACHINE)
    is_cpu = CPU_CORES in replace(setup, schemes=["none"], settings={}).resolve().device
    baselines = [name for name in SCHEMES if not (is_cpu and name in _FOR_GPUS)]
    setup = replace(setup, schemes=[*baselines, *setup.schemes])
    document = experiments.run(workload, setup, False, None, observer)
    document["command"] = "compare"
    if document["runs"]:
        _add_protection(document, setup, observer)
    return document


def row(run: Document) -> dict[str, str]:
    """By heading, for the terminal and for reports."""
    stats = run["stats"]
    cells = {"scheme": run["scheme"], "slowdown": f"{stats['slowdown']:.2f}x"}
    if "kernel_slowdown" in stats:
        cells["in kernels"] = f"{stats['kernel_slowdown']:.2f}x"
    return cells | {
        "security traffic": size_text(stats["security.bytes"]),
        "on-chip storage": size_text(stats["security.on_chip_bytes"]),
        "off-chip storage": size_text(stats["security.off_chip_bytes"]),
        "energy": energy_text(stats["energy.joules"]),
        "does not protect against": run["unprotected"],
    }


def _add_protection(document: Document, setup: Setup, observer: Observer) -> None:
    resolved = setup.resolve()
    runs = {run["scheme"]: run for run in document["runs"]}
    threats = protection.threats(runs["none"]["config"])
    schemes = ["none", *setup.schemes]
    for done, scheme in enumerate(schemes):
        alone = replace(setup, schemes=[scheme], alone=True)
        ((name, _),) = resolved.simulator.call("resolve", alone.request())["configs"]
        campaigns = []
        for threat in threats:
            observer.watch(done, len(schemes))
            try:
                campaigns.append(protection.campaign(alone, resolved, name, threat))
            except InputError as error:
                # The user's own runs may have taken hours, so they are kept.
                document["failures"].append(f"{name} could not be attacked: {error}")
                campaigns.append({"threat": threat, "attacks": [], "findings": []})
        runs[name]["campaigns"] = campaigns
    for name, run in runs.items():
        run["unprotected"] = protection.summary(run["campaigns"])
        faults = (fault for each in run["campaigns"] for fault in protection.faults(each))
        document["failures"] += [f"{name}, on the small program: {fault}" for fault in faults]
    document["failures"] = list(dict.fromkeys(document["failures"]))
