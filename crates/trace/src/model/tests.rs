use super::*;
use crate::{AccessKind, BlockReader, HostEvent, Sketch};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;
use units::{SECTOR, set_bits};

const BASE: u64 = 1 << 32;

/// How often each sector is read, and written.
fn sectors(model: Model) -> [BTreeMap<u64, u32>; 2] {
    let launch = model.launch("model".into()).unwrap();
    let trace = Sketch::default().event(HostEvent::Launch(launch.clone())).trace().unwrap();
    let mut reader = BlockReader::untimed(&trace, 0, &launch);
    let mut counts = [BTreeMap::new(), BTreeMap::new()];
    for block in 0..launch.blocks() {
        let visit = |_, access: crate::Access, touched: crate::Touched, _| {
            for sector in set_bits(touched.sectors()) {
                let counts = &mut counts[usize::from(access.kind == AccessKind::Store)];
                *counts.entry(touched.line.0 / SECTOR + sector as u64).or_default() += 1;
            }
        };
        reader.accesses(&trace, block, visit).unwrap();
    }
    counts
}

/// Three matrices of 16-bit elements, by rows, each at a multiple of `BASE`.
fn product([m, n, k]: [u64; 3]) -> Product {
    let matrix = |number: u64, elements: u64, [m, n, k]: [u64; 3]| Matrix {
        addr: number * BASE,
        span: 2 * elements,
        element: 2,
        strides: [0, 0, 0, m, n, k],
        is_written: number == 3,
    };
    let operands =
        vec![matrix(1, m * k, [k, 0, 1]), matrix(2, k * n, [0, 1, n]), matrix(3, m * n, [n, 1, 0])];
    let sizes = [1, 1, 1, m, n, k];
    Product { sizes, operands, arithmetic: Arithmetic::Half, depth: 1, is_causal: false }
}

fn whole(number: u64, bytes: u64) -> std::ops::Range<u64> {
    number * BASE / SECTOR..(number * BASE + bytes).div_ceil(SECTOR)
}

#[test]
fn a_product_reads_each_operand_once_for_each_tile_of_the_other() {
    let tiled = product([512, 384, 256]).tile(1);
    assert_eq!((tiled.tile, tiled.splits), ([256, 128, 64], 1));
    let model = Model::Tiled(tiled);
    let requested = model.bytes()[0];
    let [read, written] = sectors(model);
    let a = whole(1, 2 * 512 * 256).map(|sector| (sector, 3));
    let b = whole(2, 2 * 256 * 384).map(|sector| (sector, 2));
    assert_eq!(read, a.chain(b).collect());
    assert_eq!(written, whole(3, 2 * 512 * 384).map(|sector| (sector, 1)).collect());
    assert_eq!(requested, SECTOR * u64::from(read.values().chain(written.values()).sum::<u32>()));
}

#[test]
fn a_causal_product_stops_at_the_diagonal() {
    let causal = Product { is_causal: true, depth: 2, ..product([512, 64, 512]) };
    let [read, _] = sectors(Model::Tiled(causal.tile(1)));
    let keys = whole(2, 2 * 512 * 64);
    assert_eq!([read[&keys.start], read[&(keys.end - 1)]], [4, 1]);
}

#[test]
fn a_trace_with_a_model_out_of_range_is_refused() {
    let mut launch = Model::Tiled(product([64; 3]).tile(1)).launch("model".into()).unwrap();
    let Some(Model::Tiled(tiled)) = launch.model.as_deref_mut() else { unreachable!() };
    tiled.tile[2] = 0;
    let error = Sketch::default().event(HostEvent::Launch(launch)).trace().unwrap_err();
    assert!(error.to_string().ends_with("launch 0 does not match its blocks"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..Default::default() })]

    #[test]
    fn a_product_of_any_shape_covers_its_operands_and_nothing_else(
        m in 1..600u64, n in 1..300u64, k in 1..600u64, sms in 1..140u32,
    ) {
        let [read, written] = sectors(Model::Tiled(product([m, n, k]).tile(sms)));
        prop_assert!(read.into_keys().eq(whole(1, 2 * m * k).chain(whole(2, 2 * k * n))));
        prop_assert!(written.into_keys().eq(whole(3, 2 * m * n)));
    }

    #[test]
    fn the_parts_of_a_pass_cover_just_the_sectors_of_a_strided_array(
        dimensions in prop::collection::vec((1..24u64, prop::sample::select(vec![0, 1, 3, 24, 100, 2400])), 0..4),
        parts in 1..4u32,
    ) {
        let dimensions: Vec<_> = dimensions.into_iter().map(<[u64; 2]>::from).collect();
        let mut offsets = vec![0];
        for &[size, stride] in &dimensions {
            offsets = offsets.iter().flat_map(|it| (0..size).map(move |n| it + n * stride)).collect();
        }
        let operands = vec![Region::of(BASE, 4, &dimensions, false).unwrap()];
        let part = |part| Model::Streamed(Streamed { operands: operands.clone(), part, parts });
        let read = (0..parts).flat_map(|number| sectors(part(number))[0].clone().into_keys());
        let expected = offsets.iter().map(|offset| (BASE + 4 * offset) / SECTOR);
        prop_assert_eq!(read.collect::<std::collections::BTreeSet<_>>(), expected.collect());
    }
}
