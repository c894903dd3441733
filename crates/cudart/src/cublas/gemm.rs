//! Matrix products, alone and in batches.

use super::{Known, count, element, known, named_element, operand, routine, scalar};
use crate::boundary::{Call, Items};
use device::blas::{Element, Epilogue, Gemm, View};
use device::error::{Error, Status};
use device::runtime::Runtime;

/// The arguments that all forms have.
struct Product {
    operations: [u32; 2],
    sizes: [i32; 3],
    scales: [Items<u8>; 2],
    /// For A, B and C: an address and a leading dimension.
    matrices: [(u64, i32); 3],
}

/// Those of A, B and C, and the `cublasComputeType_t`.
struct Types([Element; 3], Option<u32>);

enum Batch {
    Strided([i64; 3], i32),
    /// The addresses are those of arrays of pointers.
    Listed(i32),
}

const ONE: Batch = Batch::Strided([0; 3], 1);

api! {
    fn cublasSgemm_v2 | cublasDgemm_v2 | cublasHgemm(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, lda: i32, b: u64, ldb: i32, beta: Items<u8>, c: u64, ldc: i32) {
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, Types::named(call), ONE)
    }

    fn cublasSgemmBatched | cublasDgemmBatched | cublasHgemmBatched(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, lda: i32, b: u64, ldb: i32, beta: Items<u8>, c: u64, ldc: i32, batch: i32) {
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, Types::named(call), Batch::Listed(batch))
    }

    fn cublasSgemmStridedBatched | cublasDgemmStridedBatched | cublasHgemmStridedBatched(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, lda: i32, a_step: i64, b: u64, ldb: i32, b_step: i64, beta: Items<u8>, c: u64, ldc: i32, c_step: i64, batch: i32) {
        let batch = Batch::Strided([a_step, b_step, c_step], batch);
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, Types::named(call), batch)
    }

    fn cublasSgemmEx(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, a_type: u32, lda: i32, b: u64, b_type: u32, ldb: i32, beta: Items<u8>, c: u64, c_type: u32, ldc: i32) {
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, Types::of([a_type, b_type, c_type], 0)?, ONE)
    }

    fn cublasGemmEx(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, a_type: u32, lda: i32, b: u64, b_type: u32, ldb: i32, beta: Items<u8>, c: u64, c_type: u32, ldc: i32, compute: u32) {
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, Types::of([a_type, b_type, c_type], compute)?, ONE)
    }

    fn cublasGemmBatchedEx(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, a_type: u32, lda: i32, b: u64, b_type: u32, ldb: i32, beta: Items<u8>, c: u64, c_type: u32, ldc: i32, batch: i32, compute: u32) {
        let types = Types::of([a_type, b_type, c_type], compute)?;
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, types, Batch::Listed(batch))
    }

    fn cublasGemmStridedBatchedEx(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: Items<u8>, a: u64, a_type: u32, lda: i32, a_step: i64, b: u64, b_type: u32, ldb: i32, b_step: i64, beta: Items<u8>, c: u64, c_type: u32, ldc: i32, c_step: i64, batch: i32, compute: u32) {
        let (types, batch) = (Types::of([a_type, b_type, c_type], compute)?, Batch::Strided([a_step, b_step, c_step], batch));
        Product::new([op_a, op_b], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)]).run(call, handle, types, batch)
    }
}

/// The type of the scales, and whether single precision may use the tensor cores. Older programs
/// give a `cudaDataType`.
pub(super) fn compute_type(code: u32) -> Status<(Element, bool)> {
    Ok(match code {
        64 | 65 => (Element::Half, false),
        68 | 69 | 78 => (Element::Single, false),
        74 | 75 | 77 => (Element::Single, true),
        70 | 71 | 79 => (Element::Double, false),
        72 | 73 => (Element::Int32, false),
        _ => (element(code)?, false),
    })
}

/// So many products, whose matrices lie these numbers of elements apart.
pub(super) fn strided<const N: usize>(
    first: [View; N],
    steps: [i64; N],
    count: usize,
) -> Vec<[View; N]> {
    let product =
        |index: i64| std::array::from_fn(|it| first[it].shifted(index.wrapping_mul(steps[it])));
    (0..count as i64).map(product).collect()
}

impl Types {
    fn named(call: Call) -> Self {
        Self([named_element(call.0); 3], None)
    }

    fn of([a, b, c]: [u32; 3], compute: u32) -> Status<Self> {
        Ok(Self([element(a)?, element(b)?, element(c)?], Some(compute)))
    }
}

impl Product {
    fn new(
        operations: [u32; 2],
        sizes: [i32; 3],
        scales: [Items<u8>; 2],
        matrices: [(u64, i32); 3],
    ) -> Self {
        Self { operations, sizes, scales, matrices }
    }

    fn run(
        self,
        call: Call,
        handle: Known<'_>,
        Types(types, compute): Types,
        batch: Batch,
    ) -> Status {
        const TENSOR_MODES: [u32; 2] = [1, 3];
        let handle = known(handle)?;
        let (scale, is_fast) = compute.map_or(Ok((types[2], false)), compute_type)?;
        let [m, n, k] = self.sizes;
        let view = |it: usize, shape, operation| {
            operand(self.matrices[it].0, types[it], shape, self.matrices[it].1, operation)
        };
        let [a, b, c] = [
            view(0, [m, k], self.operations[0])?,
            view(1, [k, n], self.operations[1])?,
            view(2, [m, n], 0)?,
        ];
        let [alpha, beta] = self.scales.map(|it| scalar(it, scale, handle.pointer_mode));
        call.locked(|runtime| {
            let batch = match batch {
                Batch::Strided(steps, products) => strided([a, b, c], steps, count(products)?),
                Batch::Listed(products) => listed(runtime, [a, b, c], count(products)?)?,
            };
            let gemm = Gemm {
                batch: batch.into_iter().map(|[a, b, c]| [a, b, c, c]).collect(),
                alpha: alpha?,
                beta: beta?,
                allows_tf32: is_fast || TENSOR_MODES.contains(&(handle.math_mode % 4)),
                epilogue: Epilogue::default(),
            };
            let stream = runtime.stream(handle.stream)?;
            runtime.gemm(stream, routine(call.0), gemm)
        })
    }
}

/// The pointers are read now, even if a graph runs the products later.
fn listed(runtime: &mut Runtime, lists: [View; 3], count: usize) -> Status<Vec<[View; 3]>> {
    let bytes = size_of::<u64>() as u64;
    for list in lists.iter().filter(|_| count > 0) {
        runtime.classify(list.addr, bytes * count as u64, true)?;
        runtime.heap.owner(list.addr, 1).ok_or(Error::InvalidValue)?;
    }
    let mut at = |list: View, index: u64| {
        let pointer = runtime.arena.slice(list.addr + bytes * index, bytes);
        View { addr: u64::from_le_bytes(pointer.try_into().unwrap_or_default()), ..list }
    };
    Ok((0..count as u64).map(|index| lists.map(|list| at(list, index))).collect())
}
