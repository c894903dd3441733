//! What the targets for ChampSim and Ramulator share.

use trace::pmem::foreign::{Format, Options, import};
use trace::pmem::{Cursor, PmemTrace};

/// Imports the input in each format. What an import writes must be sound, and within its slice.
pub fn check(data: &[u8], formats: &[Format]) {
    let folder = tempfile::tempdir().unwrap();
    let (source, target) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&source, data).unwrap();
    let max_instructions = data.last().filter(|&&byte| byte % 4 == 1).map(|&byte| byte.into());
    for &format in formats {
        let options = Options { format, tools: Default::default(), max_instructions };
        // Stopping at the first chance keeps a compressed input to a few MiB.
        if import(&source, &target, &options, &mut || true).is_err() {
            continue;
        }
        let (trace, mut cursor) = (PmemTrace::open(&target).unwrap(), Cursor::new(0));
        let mut instructions = 0;
        while let Some(event) = cursor.next(&trace).unwrap() {
            instructions += u64::from(event.instructions);
            assert!(u64::from(event.distance) < instructions.max(1));
        }
        assert_eq!(instructions, trace.streams[0].instructions);
        assert!((1..=max_instructions.unwrap_or(u64::MAX)).contains(&instructions));
    }
}
