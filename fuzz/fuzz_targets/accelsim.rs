//! Imports a kernel's file, with the list that follows a form feed. An input with a NUL is one
//! `.tracez` file. What the import writes must be sound.

#![no_main]

mod walk;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (name, most) =
        if data.contains(&0) { ("kernel-1.tracez", 1) } else { ("kernel-1.traceg", 2) };
    let (folder, mut parts) = (folder.path(), data.splitn(most, |&byte| byte == b'\x0c'));
    std::fs::write(folder.join(name), parts.next().unwrap()).unwrap();
    // A list may name any file, and the fuzzer must stay within this folder.
    if let Some(list) =
        parts.next().filter(|list| !list.contains(&b'/') && !list.starts_with(b"\xfd"))
    {
        std::fs::write(folder.join("kernelslist.g"), list).unwrap();
    }
    let target = folder.join("out");
    if trace::accelsim::import(folder, &target, &Default::default(), &mut || false).is_ok() {
        walk::steps(&target).expect("the import wrote a malformed trace");
    }
});
