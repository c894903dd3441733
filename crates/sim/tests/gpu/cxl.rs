use crate::common::{BASE, MIB, timed};
use trace::{AllocKind, Sketch, Touch};
use units::PAGE;

/// Reads a word of each page, so that fills keep the link busy.
fn sweep() -> Sketch {
    let mut program = Sketch::default();
    let blocks = (0..2 * MIB / PAGE).map(|page| vec![Touch::load(BASE + page * PAGE, 4)]);
    program.allocate(BASE, 2 * MIB, AllocKind::Device).launch(0, blocks.collect());
    program
}

#[test]
fn the_engines_of_cxl_memory_keep_up_with_any_link() {
    let program = sweep();
    let links = ["", "cxl.bandwidth_ratio=1/64", "sm.clock=100MHz security.aes_engines=64"];
    for link in links {
        let run = |more| timed("salus", "pssm", &format!("{link} {more}"), &program);
        let stats = run("");
        let time = |more| {
            run(more).count("kernel_duration_cycles") as f64
                / stats.count("kernel_duration_cycles") as f64
        };
        let busy = |unit| stats.real(&format!("kernel_busy.{unit}")).unwrap();
        assert!(busy("aes_engine") < busy("cxl"), "{link}");
        assert!(busy("mac_engine") < busy("cxl") / 2.0, "{link}");
        assert!(time("cxl.aes_rate=64") > 0.98, "{link}");
        assert!(time("cxl.aes_rate=1/2") > 1.2, "{link}");
    }
}

#[test]
fn clean_pages_are_written_back_only_on_request() {
    let written = |settings| {
        let stats = timed("salus", "pssm", settings, &sweep());
        (stats.count("cxl.chunks_written_back"), stats.count("cxl.evictions"))
    };
    let (none, evictions) = written("");
    assert!(none == 0 && evictions > 0);
    assert_eq!(written("pssm.write_back_clean=true"), (16 * evictions, evictions));
}
