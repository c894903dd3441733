use super::*;
use crate::pmem::EventKind::{self, Compute, Load, Overwrite, Store};
use crate::pmem::{Cursor, PmemTrace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::io::Write;

/// An event's kind, instructions, line and distance.
type Seen = (EventKind, u32, u64, u32);

/// The registers that an instruction writes and reads, and where it stores and loads.
type Record<'a> = (&'a [u8], &'a [u8], &'a [u64], &'a [u64]);

fn imported(format: Format, bytes: &[u8], most: Option<u64>) -> Result<Vec<Seen>, String> {
    let folder = tempfile::tempdir().unwrap();
    let (source, target) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&source, bytes).unwrap();
    let options = Options { format, tools: BTreeMap::new(), max_instructions: most };
    import(&source, &target, &options, &mut || false).map_err(|error| error.problem)?;
    let (trace, mut cursor) = (PmemTrace::open(&target).unwrap(), Cursor::new(0));
    assert_eq!(trace.header.dependences, matches!(format, Format::Champsim | Format::Cloudsuite));
    let events = std::iter::from_fn(|| cursor.next(&trace).unwrap());
    Ok(events.map(|it| (it.kind, it.instructions, it.line, it.distance)).collect())
}

fn refusal(format: Format, bytes: &[u8]) -> String {
    imported(format, bytes, None).map(drop).unwrap_err()
}

fn encode(format: Format, records: &[Record]) -> Vec<u8> {
    let (size, reads_at, stores_at, loads_at) =
        if format == Format::Champsim { (64, 12, 16, 32) } else { (96, 14, 24, 56) };
    let words = |all: &[u64]| all.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let encode = |&(writes, reads, stores, loads): &Record| {
        let mut bytes = vec![0; size];
        let (pc, stores, loads) = (words(&[0x40_1000]), words(stores), words(loads));
        let fields = [
            (0, &pc[..]),
            (10, writes),
            (reads_at, reads),
            (stores_at, &stores),
            (loads_at, &loads),
        ];
        for (at, field) in fields {
            bytes[at..at + field.len()].copy_from_slice(field);
        }
        bytes
    };
    records.iter().flat_map(encode).collect()
}

fn distances(records: &[Record]) -> Vec<u32> {
    let events = imported(Format::Champsim, &encode(Format::Champsim, records), None).unwrap();
    events.iter().filter(|event| event.0 != Compute).map(|event| event.3).collect()
}

/// With gzip, xz and bzip2.
fn packings(plain: &[u8]) -> [Vec<u8>; 3] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    for packer in [&mut gzip as &mut dyn Write, &mut xz, &mut bzip2] {
        packer.write_all(plain).unwrap();
    }
    [gzip.finish(), xz.finish(), bzip2.finish()].map(Result::unwrap)
}

#[test]
fn both_champsim_records_give_every_access_with_pages_by_first_use() {
    let records: [Record; 4] = [
        (&[3], &[], &[], &[]),
        (&[3], &[4], &[], &[0x7fff_0000_1040]),
        (&[], &[3], &[0x5000, 0x7fff_0000_1048], &[0x5000, 0x5040, 0x5080, 0x9fc0]),
        (&[3], &[], &[], &[]),
    ];
    let expected = [
        (Load, 2, 1, 0),
        (Load, 1, 64, 1),
        (Load, 0, 65, 1),
        (Load, 0, 66, 1),
        (Load, 0, 191, 1),
        (Store, 0, 64, 1),
        (Store, 0, 1, 1),
        (Compute, 1, 0, 0),
    ];
    for format in [Format::Champsim, Format::Cloudsuite] {
        assert_eq!(imported(format, &encode(format, &records), None).unwrap(), expected);
    }
}

#[test]
fn an_address_depends_on_the_latest_load_that_reaches_it_through_registers() {
    let records: [Record; 7] = [
        (&[3], &[], &[], &[0x1000]),
        (&[4], &[], &[], &[0x2000]),
        (&[5], &[3, 4], &[], &[]),
        (&[7], &[5], &[], &[0x3000]),
        (&[7], &[3], &[], &[0x4000]),
        (&[3], &[], &[], &[]),
        (&[7], &[3], &[], &[0x5000]),
    ];
    assert_eq!(distances(&records), [0, 0, 2, 4, 0]);
}

#[test]
fn a_pointer_keeps_its_source_through_a_recent_store_only() {
    let spill: [Record; 2] = [(&[3], &[], &[], &[0x1000]), (&[], &[3], &[0x8000], &[])];
    let reload: [Record; 2] = [(&[4], &[], &[], &[0x8000]), (&[5], &[4], &[], &[0x2000])];
    assert_eq!(distances(&[spill, reload].concat()), [0, 1, 0, 3]);
    let mut work: [Record; 600] = [(&[9], &[], &[], &[]); 600];
    work[0] = (&[9], &[], &[], &[0x8000 + (16 << 10)]);
    assert_eq!(distances(&[&spill[..], &work, &reload].concat()), [0, 1, 0, 0, 1]);
}

#[test]
fn a_later_hit_does_not_hide_the_miss_that_an_address_waits_for() {
    let records: [Record; 5] = [
        (&[4], &[], &[], &[0x1040]),
        (&[3], &[], &[], &[0x2000]),
        (&[4], &[], &[], &[0x1048]),
        (&[5], &[3, 4], &[], &[0x3080]),
        (&[5], &[4], &[], &[0x40c0]),
    ];
    assert_eq!(distances(&records), [0, 0, 0, 2, 4]);
}

#[test]
fn pops_and_returns_do_not_wait_for_each_other() {
    let records: [Record; 4] = [
        (&[3, 6], &[6], &[], &[0x1000]),
        (&[26, 6], &[6], &[], &[0x2000]),
        (&[4, 6], &[6], &[], &[0x3000]),
        (&[5], &[26], &[], &[0x4000]),
    ];
    assert_eq!(distances(&records), [0; 4]);
}

#[test]
fn each_form_of_ramulators_lines_gives_its_accesses() {
    let text =
        "\u{feff}# gcc\r\n3 8256\r\n\r\n0\t0x2080  20480 # dirty\r\n1 64 W\r\n2 0X40 R\r\n5 -1 128";
    let expected = [
        (Load, 4, 1, 0),
        (Load, 1, 2, 0),
        (Overwrite, 0, 64, 0),
        (Store, 2, 129, 0),
        (Load, 3, 129, 0),
        (Overwrite, 5, 130, 0),
        (Compute, 0, 0, 0),
    ];
    assert_eq!(imported(Format::RamulatorCpu, text.as_bytes(), None).unwrap(), expected);
    let expected = [(Load, 1, 1, 0), (Overwrite, 1, 66, 0), (Load, 1, 4, 0), (Compute, 0, 0, 0)];
    let memory = imported(Format::RamulatorMemory, b"0x9040 R\n0xA080 W\n9100\n", None);
    assert_eq!(memory.unwrap(), expected);
    let load_store = imported(Format::RamulatorLoadStore, b"LD 0x9040\nST 128\nLD 37120\n", None);
    assert_eq!(load_store.unwrap(), expected);
}

#[test]
fn max_instructions_ends_the_import_exactly_and_reads_no_further() {
    let slice =
        |most| imported(Format::RamulatorCpu, b"3 0 64\n9 128\nprose\n", Some(most)).unwrap();
    assert_eq!(slice(3), [(Compute, 3, 0, 0)]);
    assert_eq!(slice(4), [(Load, 4, 0, 0), (Overwrite, 0, 1, 0), (Compute, 0, 0, 0)]);
    assert_eq!(slice(13)[2..], [(Compute, 9, 0, 0)]);
    let mut records = encode(Format::Champsim, &[(&[3], &[], &[], &[64])]);
    records.push(0xff);
    assert_eq!(imported(Format::Champsim, &records, Some(1)).unwrap().len(), 2);
}

#[test]
fn damage_is_refused_with_its_place() {
    let cpu = |text: &str| refusal(Format::RamulatorCpu, text.as_bytes());
    for line in ["7", "-1 64", "1 64 X", "1 64 128 192", "1 0x", "1 18446744073709551616"] {
        let message = cpu(&format!("1 64\n\n{line}\n"));
        assert!(message.starts_with("line 3: expected a count") && message.contains(line));
    }
    assert!(cpu(&"x".repeat(9999)).len() < 200);
    assert_eq!(cpu(&format!("1 64\n{}", "1".repeat(9 << 20))), "line 2: it is longer than 8 MiB");
    assert_eq!(cpu("# nothing\n"), "this trace holds no instructions");
    assert!(refusal(Format::RamulatorMemory, b"0x40 R\n0x80 X").starts_with("line 2: expected"));
    assert!(refusal(Format::RamulatorLoadStore, b"LD 1\nLD").starts_with("line 2: expected"));

    let whole = encode(Format::Champsim, &[(&[3], &[], &[], &[64])]);
    for (rest, problem) in
        [(&whole[..63], "cut short"), (&[0; 64], "no instruction"), (&[2; 64], "no instruction")]
    {
        let message = refusal(Format::Champsim, &[&whole, rest].concat());
        assert!(message.starts_with("record 2, at byte 64: ") && message.contains(problem));
    }
}

#[test]
fn a_trace_past_a_limit_is_refused_with_its_place() {
    let cpu = |text: String| refusal(Format::RamulatorCpu, text.as_bytes());
    assert!(cpu("1 64\n2147483648 64\n".into()).starts_with("line 2: its count"));
    assert!(cpu("2147483647 64\n".repeat(500)).starts_with("line 466: the trace has over 10^12"));
    let pages = (0..20_000).map(|page| format!("0 {}\n", page << 12));
    assert!(cpu(pages.collect()).starts_with("line 16385: the trace touches over"));
}

#[test]
fn a_file_that_only_repeats_itself_is_refused_unless_its_length_is_asked_for() {
    let [gzip, ..] = packings(format!("#{}\n", " ".repeat(1 << 20)).as_bytes());
    let [last, ..] = packings(b"0 64\n");
    let bomb = [gzip.repeat(48), last].concat();
    assert!(refusal(Format::RamulatorCpu, &bomb).contains("unpacks to over 500 times"));
    assert!(imported(Format::RamulatorCpu, &bomb, Some(1 << 20)).is_ok());
}

#[test]
fn an_import_stops_when_it_is_told_to() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("in");
    std::fs::write(&source, format!("#{}\n", " ".repeat(1 << 20)).repeat(6)).unwrap();
    let options =
        Options { format: Format::RamulatorCpu, tools: BTreeMap::new(), max_instructions: None };
    let error = import(&source, &folder.path().join("out"), &options, &mut || true).unwrap_err();
    assert!(error.problem.ends_with("the import was interrupted"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn compression_changes_nothing_and_a_cut_is_always_seen(
        requests in prop::collection::vec((0..1000u32, any::<u64>()), 1..200),
        cut in any::<prop::sample::Index>(),
    ) {
        let text: String = requests.iter().map(|(count, at)| format!("{count} {at}\n")).collect();
        let expected = imported(Format::RamulatorCpu, text.as_bytes(), None).unwrap();
        let counts = requests.iter().map(|request| request.0 + 1).chain([0]);
        prop_assert!(expected.iter().map(|event| event.1).eq(counts));
        let (first, second) = text.as_bytes().split_at(cut.index(text.len()));
        for (index, packed) in packings(text.as_bytes()).iter().enumerate() {
            prop_assert_eq!(&imported(Format::RamulatorCpu, packed, None).unwrap(), &expected);
            let joined = [first, second].map(|part| packings(part)[index].clone()).concat();
            prop_assert_eq!(&imported(Format::RamulatorCpu, &joined, None).unwrap(), &expected);
            let short = &packed[..6 + cut.index(packed.len() - 6)];
            let message = refusal(Format::RamulatorCpu, short);
            prop_assert!(message.contains("cut short"), "{}: {}", index, message);
        }
    }
}
