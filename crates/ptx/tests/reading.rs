//! How PTX text is saved, and what is too much. `tests/cuda` checks what instructions compute.

use sealsim_ptx::{Execution, GlobalMemory, Grid, Module, PrintArg, Reply, RuntimeCall, Services};

const TRAPS: &str =
    ".version 9.0\n.entry kernel()\n{\n.loc 1 7 0\ntrap;\n}\n.file 1 \"\\303\\251 x.cu\"\n";

struct Unused;

impl Services for Unused {
    fn block(&mut self, _: &[&[u8]]) -> Result<(), String> {
        unreachable!()
    }
    fn print(&mut self, _: &[u8], _: Option<PrintArg>) {}
    fn assertion_failed(&mut self, _: String) {}
    fn note_stray_load(&mut self, _: &str) {}
    fn is_on_host(&self, _: u64) -> bool {
        false
    }
    fn call_runtime(&mut self, _: RuntimeCall<'_>) -> Result<Reply, String> {
        Ok(Reply::default())
    }
    fn allow_stray_load(&mut self, _: bool) -> Result<(), String> {
        unreachable!()
    }
    fn malloc(&mut self, _: u64) -> Option<u64> {
        None
    }
    fn free(&mut self, _: u64) -> bool {
        false
    }
}

fn failure(text: &str) -> String {
    let module = match Module::load(&[text], |_| None) {
        Ok(module) => module,
        Err(error) => return error.to_string(),
    };
    let grid = Grid {
        blocks: [1; 3],
        threads: [1; 3],
        dynamic_shared_bytes: 0,
        textures: &Default::default(),
        barrier: 0,
        device: &Default::default(),
        start_cycle: 0,
        resident_blocks: 1,
        instruction_limit: 100,
        patience: 0,
    };
    let (program, allocations) = (module.kernel("kernel").unwrap(), Default::default());
    let mut memory = GlobalMemory::new(0, &mut [], &allocations);
    let mut execution = Execution::new(&program, Vec::new(), grid.device);
    execution.run(&program, &grid, &mut memory, &mut Unused).err().unwrap().to_string()
}

#[test]
fn a_fault_names_its_file_however_the_text_is_saved() {
    assert!(failure(TRAPS).ends_with("(é x.cu line 7, PTX line 5)"));
    assert_eq!(failure(&format!("\u{feff}{}", TRAPS.replace('\n', "\r\n"))), failure(TRAPS));
}

#[test]
fn deep_nesting_and_huge_variables_are_refused() {
    let braces = format!(".entry kernel() {}", "{".repeat(100_000));
    assert!(failure(&braces).contains("braces nested at most 64 deep"));
    let operands = format!(".global .u32 x = {}", "{".repeat(100_000));
    assert!(failure(&operands).contains("operands nested at most 64 deep"));
    assert!(failure(".global .b8 x[9999999][9999999];").contains("x has an impossible size"));
}

#[test]
fn a_loop_through_a_jump_table_is_endless() {
    let text = ".entry kernel() { list: .branchtargets top; top: brx.idx 0, list; }";
    assert!(failure(text).contains("it seems endless"));
}
