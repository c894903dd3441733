//! `d = epilogue(alpha * a * b + beta * c)`.

use super::matrix::{Element, Scalar, View, cast};
use crate::command::Command;
use crate::error::Status;
use crate::operators::modelled;
use crate::queues::Stream;
use crate::runtime::Runtime;
use ndarray::{Array2, Axis, NdFloat};
use std::sync::Arc;
use trace::model::{Arithmetic, Matrix, Model, Product, Streamed};

#[derive(Clone)]
pub struct Gemm {
    /// `a`, `b`, `c` and `d` for each product of the batch.
    pub batch: Vec<[View; 4]>,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// Whether single precision may use the tensor cores.
    pub allows_tf32: bool,
    pub epilogue: Epilogue,
}

/// cuBLASLt's. Each vector is a column.
#[derive(Clone, Copy, Default)]
pub struct Epilogue {
    pub bias: Option<View>,
    pub activation: Option<Activation>,
    /// The input of GELU, which it writes and its gradient reads.
    pub auxiliary: Option<View>,
    /// Take the sums of the rows of `a`, of the columns of `b`, and of the rows of `d`.
    pub bias_gradients: [Option<View>; 3],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Relu,
    Gelu,
    GeluGradient,
}

impl Runtime {
    pub fn gemm(&mut self, stream: Stream, routine: &str, gemm: Gemm) -> Status {
        let Some(&[a, .., d]) = gemm.batch.first().filter(|[.., d]| !d.is_empty()) else {
            return Ok(());
        };
        let Epilogue { bias, auxiliary, bias_gradients, .. } = gemm.epilogue;
        let others = [bias, auxiliary, gemm.alpha.view(), gemm.beta.view()];
        let all = gemm.batch.iter().flat_map(|views| gemm.used(views).map(|it| it.1));
        all.chain(others.into_iter().chain(bias_gradients).flatten())
            .for_each(|it| it.check(self, routine));
        let model = match gemm.product(self) {
            Some(product) => self.tiled(product),
            None => {
                let all = gemm.batch.iter().flat_map(|views| gemm.used(views));
                let operands = all.filter_map(|(place, view)| view.region(place == 3)).collect();
                Model::Streamed(Streamed { operands, part: 0, parts: 1 })
            }
        };
        // In single precision, integers of 32 bits would be rounded.
        let is_wide =
            matches!(d.element, Element::Double | Element::Int32) || a.element == Element::Int8;
        let compute = move |runtime: &mut Runtime| {
            for &views in &gemm.batch {
                if is_wide {
                    gemm.compute::<f64>(runtime, views)
                } else {
                    gemm.compute::<f32>(runtime, views)
                }
            }
        };
        self.submit(stream, Command::Modelled(modelled(model, routine), Some(Arc::new(compute))))
    }
}

impl Gemm {
    /// Those of a product's matrices that are touched, each with its place among the four.
    fn used(&self, views: &[View; 4]) -> impl Iterator<Item = (usize, View)> + use<> {
        let ignores_c = self.beta.is_zero();
        (*views).into_iter().enumerate().filter(move |&(place, _)| place != 2 || !ignores_c)
    }

    /// Gives nothing unless each operand's matrices lie evenly in one allocation.
    fn product(&self, runtime: &Runtime) -> Option<Product> {
        let first = self.batch[0];
        let [a, b, _, d] = first;
        let matrix = |view: View, axes: [usize; 2], step: u64, is_written| {
            let (addr, bytes) = view.extent();
            let span = bytes.checked_add(step.checked_mul(self.batch.len() as u64 - 1)?)?;
            let mut strides = [0, 0, step / view.element.bytes(), 0, 0, 0];
            (0..2).for_each(|it| strides[axes[it]] = view.strides[it].unsigned_abs().max(1));
            runtime.heap.owner(addr, span)?;
            Some(Matrix { addr, span, element: view.element.bytes(), strides, is_written })
        };
        let mut operands = Vec::new();
        for (place, view) in self.used(&first) {
            let step = |pair: &[[View; 4]]| pair[1][place].addr.wrapping_sub(pair[0][place].addr);
            let usual = self.batch.windows(2).next().map_or(0, step);
            self.batch.windows(2).all(|pair| step(pair) == usual).then_some(())?;
            let axes = [[3, 5], [5, 4], [3, 4], [3, 4]][place];
            operands.push(matrix(view, axes, usual, place == 3)?);
        }
        let writes_auxiliary = self.epilogue.activation == Some(Activation::Gelu);
        operands
            .extend(self.epilogue.auxiliary.and_then(|it| matrix(it, [3, 4], 0, writes_auxiliary)));
        let arithmetic = match a.element {
            Element::Int8 => Arithmetic::Int8,
            Element::Half | Element::BFloat => Arithmetic::Half,
            Element::Single if self.allows_tf32 => Arithmetic::Tf32,
            Element::Single | Element::Int32 => Arithmetic::Single,
            Element::Double => Arithmetic::Double,
        };
        let sizes =
            [1, 1, self.batch.len(), d.shape[0], d.shape[1], b.shape[0]].map(|it| it as u64);
        (!a.is_empty()).then_some(Product {
            sizes,
            operands,
            arithmetic,
            depth: 1,
            is_causal: false,
        })
    }

    fn compute<T: NdFloat>(&self, runtime: &mut Runtime, [a, b, c, d]: [View; 4]) {
        let Epilogue { bias, activation, auxiliary, bias_gradients } = self.epilogue;
        let [a, b] = [a, b].map(|view| view.read::<T>(runtime));
        let mut sums = self.beta.scale::<T>(runtime, c);
        let alpha: T = self.alpha.read(runtime);
        if !alpha.is_zero() {
            sums.scaled_add(alpha, &a.dot(&b));
        }
        bias.into_iter().for_each(|bias| sums += &bias.read::<T>(runtime));
        match (activation, auxiliary) {
            (Some(Activation::Relu), _) => sums.mapv_inplace(|x| x.max(T::zero())),
            (Some(Activation::Gelu), _) => {
                auxiliary.into_iter().for_each(|view| view.write(runtime, &sums));
                sums.mapv_inplace(|x| gelu(x).0);
            }
            (Some(Activation::GeluGradient), Some(input)) => {
                sums *= &input.read::<T>(runtime).mapv(|x| gelu(x).1);
            }
            _ => {}
        }
        let summed: [(&Array2<T>, _); 3] = [(&a, 1), (&b, 0), (&sums, 1)];
        for (view, (matrix, axis)) in bias_gradients.into_iter().zip(summed) {
            let column = || matrix.sum_axis(Axis(axis)).insert_axis(Axis(1));
            view.into_iter().for_each(|view| view.write(runtime, &column()));
        }
        d.write(runtime, &sums);
    }
}

/// Its value and its slope, in the form with tanh that cuBLASLt documents.
fn gelu<T: NdFloat>(x: T) -> (T, T) {
    let [half, cubic, scale] = [0.5, 0.044715, std::f64::consts::FRAC_2_PI.sqrt()].map(cast::<T>);
    let one = T::one();
    let tanh = (scale * x * (one + cubic * x * x)).tanh();
    let inner_slope = scale * (one + cast::<T>(3.0) * cubic * x * x);
    (half * x * (one + tanh), half * (one + tanh + x * (one - tanh * tanh) * inner_slope))
}
