//! The routines on vectors, and those that add matrices, in single and double precision.

use super::{Known, count, element, known, named_element, operand, routine, scalar};
use crate::boundary::{Call, Items};
use device::blas::{Element, Epilogue, Gemm, Reduction, Scalar, Sum, View};
use device::error::Status;

const ONE: Scalar = Scalar::Value(1.0);

/// One call of a routine whose name gives its type.
struct Routine<'a> {
    call: Call,
    handle: &'a super::Handle,
    element: Element,
}

api! {
    fn cublasSaxpy_v2 | cublasDaxpy_v2(unlocked call, handle: Known, n: i32, alpha: Items<u8>, x: u64, x_step: i32, y: u64, y_step: i32) {
        let it = Routine::new(call, handle)?;
        let y = it.vector(n, y, y_step);
        it.sum(vec![Sum(vec![(it.scalar(alpha)?, it.vector(n, x, x_step)), (ONE, y)], y)])
    }

    fn cublasSscal_v2 | cublasDscal_v2(unlocked call, handle: Known, n: i32, alpha: Items<u8>, x: u64, step: i32) {
        let it = Routine::new(call, handle)?;
        let x = it.forward(n, x, step);
        it.sum(vec![Sum(vec![(it.scalar(alpha)?, x)], x)])
    }

    fn cublasScopy_v2 | cublasDcopy_v2(unlocked call, handle: Known, n: i32, x: u64, x_step: i32, y: u64, y_step: i32) {
        let it = Routine::new(call, handle)?;
        it.sum(vec![Sum(vec![(ONE, it.vector(n, x, x_step))], it.vector(n, y, y_step))])
    }

    fn cublasSswap_v2 | cublasDswap_v2(unlocked call, handle: Known, n: i32, x: u64, x_step: i32, y: u64, y_step: i32) {
        let it = Routine::new(call, handle)?;
        let [x, y] = [it.vector(n, x, x_step), it.vector(n, y, y_step)];
        it.sum(vec![Sum(vec![(ONE, x)], y), Sum(vec![(ONE, y)], x)])
    }

    fn cublasSgeam | cublasDgeam(unlocked call, handle: Known, op_a: u32, op_b: u32, m: i32, n: i32, alpha: Items<u8>, a: u64, lda: i32, beta: Items<u8>, b: u64, ldb: i32, c: u64, ldc: i32) {
        let it = Routine::new(call, handle)?;
        let view = |addr, leading, operation| operand(addr, it.element, [m, n], leading, operation);
        let terms = vec![(it.scalar(alpha)?, view(a, lda, op_a)?), (it.scalar(beta)?, view(b, ldb, op_b)?)];
        it.sum(vec![Sum(terms, view(c, ldc, 0)?)])
    }

    fn cublasSdot_v2 | cublasDdot_v2(unlocked call, handle: Known, n: i32, x: u64, x_step: i32, y: u64, y_step: i32, result: Items<u8>) {
        let it = Routine::new(call, handle)?;
        it.reduce(it.vector(n, x, x_step), Reduction::Dot(it.vector(n, y, y_step)), result, it.element)
    }

    fn cublasDotEx(unlocked call, handle: Known, n: i32, x: u64, x_type: u32, x_step: i32, y: u64, _y_type: u32, y_step: i32, result: Items<u8>, result_type: u32) {
        let it = Routine { element: element(x_type)?, ..Routine::new(call, handle)? };
        it.reduce(it.vector(n, x, x_step), Reduction::Dot(it.vector(n, y, y_step)), result, element(result_type)?)
    }

    fn cublasSnrm2_v2 | cublasDnrm2_v2 | cublasSasum_v2 | cublasDasum_v2
        | cublasIsamax_v2 | cublasIdamax_v2 | cublasIsamin_v2 | cublasIdamin_v2(unlocked call, handle: Known, n: i32, x: u64, step: i32, result: Items<u8>) {
        let it = Routine::new(call, handle)?;
        let (reduction, element) = match routine(call.0) {
            name if name.ends_with("nrm2") => (Reduction::Norm, it.element),
            name if name.ends_with("asum") => (Reduction::Magnitudes, it.element),
            name if name.ends_with("amax") => (Reduction::Largest, Element::Int32),
            _ => (Reduction::Smallest, Element::Int32),
        };
        it.reduce(it.forward(n, x, step), reduction, result, element)
    }

    fn cublasSgemv_v2 | cublasDgemv_v2(unlocked call, handle: Known, operation: u32, m: i32, n: i32, alpha: Items<u8>, a: u64, lda: i32, x: u64, x_step: i32, beta: Items<u8>, y: u64, y_step: i32) {
        let it = Routine::new(call, handle)?;
        let [rows, columns] = if operation == 0 { [m, n] } else { [n, m] };
        let a = operand(a, it.element, [rows, columns], lda, operation)?;
        it.product([a, it.vector(columns, x, x_step), it.vector(rows, y, y_step)], [it.scalar(alpha)?, it.scalar(beta)?])
    }

    fn cublasSger_v2 | cublasDger_v2(unlocked call, handle: Known, m: i32, n: i32, alpha: Items<u8>, x: u64, x_step: i32, y: u64, y_step: i32, a: u64, lda: i32) {
        let it = Routine::new(call, handle)?;
        let a = operand(a, it.element, [m, n], lda, 0)?;
        it.product([it.vector(m, x, x_step), it.vector(n, y, y_step).transposed(), a], [it.scalar(alpha)?, ONE])
    }
}

impl<'a> Routine<'a> {
    fn new(call: Call, handle: Known<'a>) -> Status<Self> {
        Ok(Self { call, handle: known(handle)?, element: named_element(call.0) })
    }

    fn scalar(&self, pointer: Items<u8>) -> Status<Scalar> {
        scalar(pointer, self.element, self.handle.pointer_mode)
    }

    fn vector(&self, length: i32, addr: u64, step: i32) -> View {
        View::vector(addr, self.element, count(length).unwrap_or(0), step.into())
    }

    /// A routine on one vector takes it to be empty unless it runs forwards.
    fn forward(&self, length: i32, addr: u64, step: i32) -> View {
        self.vector(if step > 0 { length } else { 0 }, addr, step)
    }

    fn sum(&self, sums: Vec<Sum>) -> Status {
        self.call.locked(|runtime| {
            let stream = runtime.stream(self.handle.stream)?;
            runtime.sum(stream, routine(self.call.0), sums)
        })
    }

    fn product(&self, [a, b, c]: [View; 3], [alpha, beta]: [Scalar; 2]) -> Status {
        let gemm = Gemm {
            batch: vec![[a, b, c, c]],
            alpha,
            beta,
            allows_tf32: false,
            epilogue: Epilogue::default(),
        };
        self.call.locked(|runtime| {
            let stream = runtime.stream(self.handle.stream)?;
            runtime.gemm(stream, routine(self.call.0), gemm)
        })
    }

    fn reduce(&self, x: View, reduction: Reduction, result: Items<u8>, element: Element) -> Status {
        let on_device =
            (self.handle.pointer_mode == 1).then(|| View::vector(result.addr(), element, 1, 1));
        let value = self.call.locked(|runtime| {
            let stream = runtime.stream(self.handle.stream)?;
            runtime.reduce(stream, routine(self.call.0), (x, reduction), on_device)
        })?;
        let mut bytes = [0; 8];
        element.write(value, &mut bytes);
        result.fill(if on_device.is_some() { 0 } else { element.bytes() as usize }, bytes);
        Ok(())
    }
}
