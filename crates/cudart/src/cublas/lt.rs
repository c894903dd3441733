//! cuBLASLt. Each of its descriptors is a table of attributes, and it has one algorithm.

use super::gemm::{compute_type, strided};
use super::{element, lacks, scalar};
use crate::boundary::{Items, Out, give, offer};
use device::blas::{Activation, Epilogue, Gemm, View};
use device::error::{Error, Status};
use device::queues::StreamHandle;
use std::collections::BTreeMap;

struct Descriptor(BTreeMap<u32, u64>);

type Described<'a> = Option<&'a Descriptor>;

/// `cublasLtMatmulHeuristicResult_t`. All zeros is a success that needs no workspace.
type Heuristic = [u64; 12];

/// `cublasLtMatmulDescAttributes_t`
mod operation {
    pub const COMPUTE_TYPE: u32 = 0;
    pub const SCALE_TYPE: u32 = 1;
    pub const POINTER_MODE: u32 = 2;
    pub const TRANSPOSES: [u32; 3] = [3, 4, 5];
    pub const EPILOGUE: u32 = 7;
    pub const BIAS: u32 = 8;
    pub const AUXILIARY: u32 = 11;
    pub const AUXILIARY_LEADING: u32 = 12;
    pub const BIAS_TYPE: u32 = 26;
    /// Strides of the epilogue's operands in a batch, and the scales of 8-bit floats.
    pub const UNSUPPORTED: [u32; 7] = [10, 13, 17, 18, 19, 20, 21];
}

/// `cublasLtMatrixLayoutAttribute_t`
mod layout {
    pub const TYPE: u32 = 0;
    pub const ORDER: u32 = 1;
    pub const SHAPE: [u32; 2] = [2, 3];
    pub const LEADING: u32 = 4;
    pub const BATCH: u32 = 5;
    pub const STEP: u32 = 6;
    pub const BATCH_MODE: u32 = 8;
}

api! {
    fn cublasLtMatmulDescCreate(unlocked _, out: Out<Box<Descriptor>>, compute: u32, scale: u32) {
        create(out, [(operation::COMPUTE_TYPE, compute.into()), (operation::SCALE_TYPE, scale.into()), (operation::EPILOGUE, 1)])
    }

    fn cublasLtMatrixLayoutCreate(unlocked _, out: Out<Box<Descriptor>>, element: u32, rows: u64, columns: u64, leading: u64) {
        let [height, width] = layout::SHAPE;
        create(out, [(layout::TYPE, element.into()), (height, rows), (width, columns), (layout::LEADING, leading), (layout::BATCH, 1)])
    }

    fn cublasLtMatmulPreferenceCreate(unlocked _, out: Out<Box<Descriptor>>) { create(out, []) }

    fn cublasLtMatmulDescDestroy | cublasLtMatrixLayoutDestroy | cublasLtMatmulPreferenceDestroy(unlocked _, descriptor: Option<Box<Descriptor>>) {
        drop(descriptor);
        Ok(())
    }

    fn cublasLtMatmulDescSetAttribute | cublasLtMatrixLayoutSetAttribute | cublasLtMatmulPreferenceSetAttribute(unlocked _, descriptor: Option<&mut Descriptor>, which: u32, value: Items<u8>, bytes: usize) {
        let value = value.first(bytes)?.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        descriptor.ok_or(Error::InvalidValue)?.0.insert(which, value);
        Ok(())
    }

    fn cublasLtMatmulDescGetAttribute | cublasLtMatrixLayoutGetAttribute | cublasLtMatmulPreferenceGetAttribute(unlocked _, descriptor: Described, which: u32, value: Items<u8>, bytes: usize, written: Out<usize>) {
        value.fill(bytes, descriptor.ok_or(Error::InvalidValue)?.get(which).to_le_bytes());
        offer(written, bytes.min(size_of::<u64>()));
        Ok(())
    }

    fn cublasLtMatmulAlgoGetHeuristic(unlocked _, _handle: usize, _operation: usize, _a: usize, _b: usize, _c: usize, _d: usize, _preference: usize, room: u32, results: Items<Heuristic>, found: Out<u32>) {
        results.fill(room as usize, [Heuristic::default()]);
        give(found, room.min(1))
    }

    fn cublasLtMatmul(runtime, _handle: usize, operation: Described, alpha: Items<u8>, a: u64, a_layout: Described, b: u64, b_layout: Described, beta: Items<u8>, c: u64, c_layout: Described, d: u64, d_layout: Described, _algorithm: usize, _workspace: usize, _workspace_bytes: usize, stream: StreamHandle) {
        let [Some(how), Some(a_layout), Some(b_layout), Some(c_layout), Some(d_layout)] = [operation, a_layout, b_layout, c_layout.or(d_layout), d_layout] else {
            return Err(Error::InvalidValue);
        };
        let gemm = how.gemm([alpha, beta], [(a, a_layout), (b, b_layout), (c, c_layout), (d, d_layout)])?;
        let stream = runtime.stream(stream)?;
        runtime.gemm(stream, "cublasLtMatmul", gemm)
    }
}

fn create<const N: usize>(out: Out<'_, Box<Descriptor>>, attributes: [(u32, u64); N]) -> Status {
    give(out, Descriptor(attributes.into()).into())
}

impl Descriptor {
    fn get(&self, which: u32) -> u64 {
        self.0.get(&which).copied().unwrap_or(0)
    }

    fn view(&self, addr: u64, is_transposed: bool) -> Status<View> {
        let [rows, columns] = layout::SHAPE.map(|it| self.get(it) as usize);
        let (element, leading) =
            (element(self.get(layout::TYPE) as u32)?, self.get(layout::LEADING) as i64);
        let view = match (self.get(layout::ORDER), self.get(layout::BATCH_MODE)) {
            (0, 0) => View::matrix(addr, element, [rows, columns], leading),
            (1, 0) => View::matrix(addr, element, [columns, rows], leading).transposed(),
            _ => return lacks("a layout other than rows or columns at strides"),
        };
        Ok(if is_transposed { view.transposed() } else { view })
    }

    fn gemm(&self, scales: [Items<u8>; 2], matrices: [(u64, &Self); 4]) -> Status<Gemm> {
        if let Some(which) = operation::UNSUPPORTED.into_iter().find(|&it| self.get(it) != 0) {
            return lacks(&format!("attribute {which} of cublasLtMatmul"));
        }
        let is_transposed =
            |it: usize| operation::TRANSPOSES.get(it).is_some_and(|&it| self.get(it) != 0);
        let view = |it: usize| matrices[it].1.view(matrices[it].0, is_transposed(it));
        let [a, b, c, d] = [view(0)?, view(1)?, view(2)?, view(3)?];
        if [a.shape[0], b.shape[1]] != d.shape || a.shape[1] != b.shape[0] || c.shape != d.shape {
            device::report::warn(
                "cublasLtMatmul failed: the shapes of its matrices do not fit".into(),
            );
            return Err(Error::InvalidValue);
        }
        let scale = element(self.get(operation::SCALE_TYPE) as u32)?;
        let [alpha, beta] =
            scales.map(|it| scalar(it, scale, self.get(operation::POINTER_MODE) as u32));
        let steps = matrices.map(|it| it.1.get(layout::STEP) as i64);
        Ok(Gemm {
            batch: strided([a, b, c, d], steps, matrices[3].1.get(layout::BATCH) as u32 as usize),
            alpha: alpha?,
            beta: beta?,
            allows_tf32: compute_type(self.get(operation::COMPUTE_TYPE) as u32)?.1,
            epilogue: self.epilogue(d)?,
        })
    }

    /// A `cublasLtEpilogue_t` is a set of bits.
    fn epilogue(&self, d: View) -> Status<Epilogue> {
        let bits = self.get(operation::EPILOGUE);
        let [relu, bias, relu_gradient, sums_d, gelu, gelu_gradient, auxiliary, sums_a, sums_b] =
            std::array::from_fn(|bit| bits >> (bit + 1) & 1 != 0);
        if relu_gradient || relu && auxiliary {
            return lacks("the bit mask of ReLU");
        }
        let stated = self.0.get(&operation::BIAS_TYPE).filter(|&&code| code as i32 >= 0);
        let element = stated.map_or(Ok(d.element), |&code| element(code as u32))?;
        let vector =
            |axis: usize| View::vector(self.get(operation::BIAS), element, d.shape[axis], 1);
        let leading = self.get(operation::AUXILIARY_LEADING) as i64;
        let activations = [
            (relu, Activation::Relu),
            (gelu, Activation::Gelu),
            (gelu_gradient, Activation::GeluGradient),
        ];
        Ok(Epilogue {
            bias: bias.then(|| vector(0)),
            activation: activations.into_iter().find(|it| it.0).map(|it| it.1),
            auxiliary: auxiliary
                .then(|| View::matrix(self.get(operation::AUXILIARY), d.element, d.shape, leading)),
            bias_gradients: [
                sums_a.then(|| vector(0)),
                sums_b.then(|| vector(1)),
                sums_d.then(|| vector(0)),
            ],
        })
    }
}
