//! The routines that pass once over their operands.

use super::matrix::{Scalar, View};
use crate::command::{Command, Computation};
use crate::error::Status;
use crate::operators::modelled;
use crate::queues::Stream;
use crate::runtime::Runtime;
use ndarray::{Array2, arr2};
use std::sync::Arc;
use trace::CopyEnd;
use trace::model::{Model, Streamed};
use units::VirtAddr;

/// Scaled operands, and where their sum goes.
pub struct Sum(pub Vec<(Scalar, View)>, pub View);

#[derive(Clone, Copy)]
pub enum Reduction {
    Dot(View),
    Norm,
    Magnitudes,
    /// The first such place, counting from 1.
    Largest,
    Smallest,
}

impl Runtime {
    /// Each sum reads its operands before any is written.
    pub fn sum(&mut self, stream: Stream, routine: &str, sums: Vec<Sum>) -> Status {
        let terms = || sums.iter().flat_map(|sum| &sum.0).filter(|(factor, _)| !factor.is_zero());
        let read =
            terms().flat_map(|&(factor, view)| [Some(view), factor.view()]).flatten().collect();
        let written = sums.iter().map(|sum| sum.1).collect();
        let compute = move |runtime: &mut Runtime| {
            let mut add = |Sum(terms, to): &Sum| {
                let add = |all: Array2<f64>, &(factor, view): &(Scalar, View)| {
                    all + factor.scale::<f64>(runtime, view)
                };
                terms.iter().fold(Array2::zeros(to.shape), add)
            };
            let values: Vec<_> = sums.iter().map(&mut add).collect();
            sums.iter().zip(values).for_each(|(sum, values)| sum.1.write(runtime, &values));
        };
        self.pass(stream, routine, [read, written], Arc::new(compute))
    }

    /// The result goes to a view in device memory, or else to the host, which waits for it.
    pub fn reduce(
        &mut self,
        stream: Stream,
        routine: &str,
        (x, reduction): (View, Reduction),
        to: Option<View>,
    ) -> Status<f64> {
        let read = if let Reduction::Dot(y) = reduction { vec![x, y] } else { vec![x] };
        let compute = move |runtime: &mut Runtime| {
            if let Some(to) = to {
                let value = reduction.of(runtime, x);
                to.write(runtime, &arr2(&[[value]]));
            }
        };
        to.map_or_else(|| self.forbid_capture(Some(stream)), |_| Ok(()))?;
        self.pass(stream, routine, [read, Vec::from_iter(to)], Arc::new(compute))?;
        if to.is_some() || x.is_empty() {
            return Ok(0.0);
        }
        let from = CopyEnd::Device(VirtAddr(x.addr));
        self.record_copy(CopyEnd::Pageable, from, x.element.bytes(), stream, false);
        Ok(crate::watch::as_device(|| reduction.of(self, x)))
    }

    fn pass(
        &mut self,
        stream: Stream,
        routine: &str,
        views: [Vec<View>; 2],
        compute: Computation,
    ) -> Status {
        views.iter().flatten().for_each(|view| view.check(self, routine));
        let [read, written] = views;
        let read = read.into_iter().filter_map(|view| view.region(false));
        let operands: Vec<_> =
            read.chain(written.into_iter().filter_map(|view| view.region(true))).collect();
        if operands.is_empty() {
            return Ok(());
        }
        let launch = modelled(Model::Streamed(Streamed { operands, part: 0, parts: 1 }), routine);
        self.submit(stream, Command::Modelled(launch, Some(compute)))
    }
}

impl Reduction {
    fn of(self, runtime: &mut Runtime, x: View) -> f64 {
        let x = x.read::<f64>(runtime);
        let first = |sign: f64| {
            let keys = (1..).zip(x.iter().map(|value| sign * value.abs()));
            keys.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(place, _)| f64::from(place))
        };
        match self {
            Self::Dot(y) => (&x * &y.read::<f64>(runtime)).sum(),
            Self::Norm => x.fold(0.0, |norm: f64, &value| norm.hypot(value)),
            Self::Magnitudes => x.mapv(f64::abs).sum(),
            Self::Largest => first(-1.0),
            Self::Smallest => first(1.0),
        }
    }
}
