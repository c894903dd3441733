//! Shares pad buffers by recent traffic: equations 1 to 4.

use super::OtpStatistics;
use crate::Scale;
use engine::config::{Config, ConfigError, key};
use engine::{Stats, params};
use secure::Repairs;
use units::{Cycles, Ratio};

params! {
    pub struct DynamicParams {
        /// The weight of the last interval in the split between sending and receiving.
        alpha: Ratio = key("otp.alpha").within("0", "1").or("0.9", "Multi-GPU, table III"),
        /// The weight of the last interval in the split among peers.
        beta: Ratio = key("otp.beta").within("0", "1").or("0.5", "Multi-GPU, table III"),
        /// The interval T.
        interval: Cycles = key("otp.interval").within("1", "1000000000").or("1000", "Multi-GPU, table III, read as cycles"),
        /// With repairs=false, still keeps a weight through an idle interval, where equations 1 and 3 have no value.
        keeps_weights: bool = key("otp.keep_idle_weights").or("false", "Multi-GPU, IV-B"),
    }
}

#[derive(Clone, Debug)]
pub struct Allocator {
    params: DynamicParams,
    /// The number of the interval that is being monitored, once there has been a request.
    interval: Option<u64>,
    /// For sending to each peer, and then for receiving from each.
    requests: Vec<u64>,
    weights: Vec<f64>,
    send_weight: f64,
    adjustments: u64,
    undefined: u64,
}

impl Allocator {
    pub fn new(config: &Config, peers: usize) -> Result<Self, ConfigError> {
        let mut params: DynamicParams = config.read()?;
        params.interval = Scale::read(config)?.cycles(params.interval);
        params.keeps_weights |= config.read::<Repairs>()?.enabled;
        Ok(Self::with(params, peers))
    }

    fn with(params: DynamicParams, peers: usize) -> Self {
        Self {
            params,
            interval: None,
            requests: vec![0; 2 * peers],
            weights: vec![1.0 / peers as f64; 2 * peers],
            send_weight: 0.5,
            adjustments: 0,
            undefined: 0,
        }
    }

    /// Counts a request. If an interval has ended since the last one, gives when, and each
    /// queue's size from then on.
    #[inline]
    pub fn observe(
        &mut self,
        queue: usize,
        now: Cycles,
        entries: impl FnOnce() -> usize,
    ) -> Option<(Cycles, Vec<usize>)> {
        let interval = now.0 / self.params.interval.0;
        let ended = interval - self.interval.replace(interval).unwrap_or(interval);
        // Any intervals after the first were idle, and one idle interval has the effect of many.
        (0..ended.min(2)).for_each(|_| self.weigh());
        self.requests[queue] += 1;
        (ended > 0).then(|| {
            (Cycles((interval - ended + 1) * self.params.interval.0), self.sizes(entries()))
        })
    }

    pub fn monitor_bits(&self) -> u64 {
        size_of_val(&self.requests[..]) as u64 * 8
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(OtpStatistics::ADJUSTMENTS, self.adjustments);
        stats.add(OtpStatistics::UNDEFINED_ADJUSTMENTS, self.undefined);
    }

    /// Equations 1 and 3. With no requests they divide 0 by 0, and the repair keeps the old weight.
    fn weigh(&mut self) {
        let (keeps_weights, peers) = (self.params.keeps_weights, self.requests.len() / 2);
        let update = |weight: &mut f64, rate: Ratio, part: u64, whole: u64| {
            if whole > 0 || !keeps_weights {
                *weight = (1.0 - rate.0) * *weight + rate.0 * (part as f64 / whole as f64);
            }
        };
        let totals = [0, 1].map(|side| self.requests[side * peers..][..peers].iter().sum::<u64>());
        update(&mut self.send_weight, self.params.alpha, totals[0], totals[0] + totals[1]);
        for (index, (weight, requests)) in
            self.weights.iter_mut().zip(&mut self.requests).enumerate()
        {
            update(weight, self.params.beta, std::mem::take(requests), totals[index / peers]);
        }
    }

    /// Equations 2 and 4.
    fn sizes(&mut self, entries: usize) -> Vec<usize> {
        self.adjustments += 1;
        self.undefined += u64::from(self.weights.iter().any(|weight| weight.is_nan()));
        let sides = apportion(entries, &[self.send_weight, 1.0 - self.send_weight]);
        let weights = self.weights.chunks(self.weights.len() / 2);
        sides
            .into_iter()
            .zip(weights)
            .flat_map(|(side, weights)| apportion(side, weights))
            .collect()
    }
}

/// Shares out whole entries by the largest remainder. Weights that are undefined get none.
pub fn apportion(entries: usize, weights: &[f64]) -> Vec<usize> {
    let exact = |index: usize| entries as f64 * weights[index];
    let mut sizes: Vec<_> = (0..weights.len()).map(|index| exact(index) as usize).collect();
    let mut order: Vec<_> = (0..weights.len()).filter(|&index| !weights[index].is_nan()).collect();
    order.sort_by(|&a, &b| exact(b).fract().total_cmp(&exact(a).fract()));
    let left = entries - sizes.iter().sum::<usize>();
    order.into_iter().take(left).for_each(|index| sizes[index] += 1);
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_follows_the_four_equations() {
        let mut allocator = Allocator::with(
            DynamicParams { keeps_weights: true, ..Config::default().read().unwrap() },
            4,
        );
        for queue in [0, 0, 0, 0, 0, 0, 1, 1, 7, 7] {
            assert_eq!(allocator.observe(queue, Cycles(10), || 32), None);
        }
        // S = 0.05 + 0.9 x 0.8 = 0.77, so 25 entries send and 7 receive. The send weights become
        // 0.5, 0.25, 0.125 and 0.125, and the receive weights 0.125, 0.125, 0.125 and 0.625.
        let sizes = Some((Cycles(1000), vec![13, 6, 3, 3, 1, 1, 1, 4]));
        assert_eq!(allocator.clone().observe(0, Cycles(1000), || 32), sizes);
        assert_eq!(
            allocator.observe(0, Cycles(9000), || 32),
            sizes,
            "idle intervals change nothing"
        );
    }
}
