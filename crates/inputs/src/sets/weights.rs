//! `weighted_random`: the less busy a set has lately been, the likelier it is chosen.

use std::collections::VecDeque;
use std::time::Duration;

/// Added to each busy share, so that sets which are all nearly idle count as equal.
const IDLE_SHARE: f64 = 0.002;

pub struct Weights {
    period: Duration,
    window: Duration,
    /// When, and how long each set had been busy by then. Oldest first, and never empty.
    samples: VecDeque<(Duration, Vec<Duration>)>,
    /// They add up to 1.
    shares: Vec<f64>,
    rng: fastrand::Rng,
}

impl Weights {
    pub fn new(sets: usize, period: Duration, periods: usize, rng: fastrand::Rng) -> Self {
        Self {
            period,
            window: period.saturating_mul(periods as u32),
            samples: VecDeque::from([(Duration::ZERO, vec![Duration::ZERO; sets])]),
            shares: vec![1.0 / sets as f64; sets],
            rng,
        }
    }

    /// `busy` gives each set's working time so far, and is called once a period.
    pub fn pick(&mut self, now: Duration, busy: impl FnOnce() -> Vec<Duration>) -> usize {
        if self.samples.back().is_some_and(|(then, _)| now.saturating_sub(*then) >= self.period) {
            self.update(now, busy());
        }
        let mut draw = self.rng.f64();
        let is_drawn = |share: &f64| {
            draw -= share;
            draw < 0.0
        };
        self.shares.iter().position(is_drawn).unwrap_or(0)
    }

    fn update(&mut self, now: Duration, busy: Vec<Duration>) {
        while self.samples.get(1).is_some_and(|(then, _)| now - *then >= self.window) {
            self.samples.pop_front();
        }
        if let Some((then, before)) = self.samples.front() {
            let weight = |(busy, before): (&Duration, &Duration)| {
                (busy.saturating_sub(*before).div_duration_f64(now - *then) + IDLE_SHARE).powi(-2)
            };
            let weights: Vec<f64> = busy.iter().zip(before).map(weight).collect();
            let total: f64 = weights.iter().sum();
            // Going only half way keeps the load from swinging between two sets.
            for (share, weight) in self.shares.iter_mut().zip(weights) {
                *share = share.midpoint(weight / total);
            }
        }
        self.samples.push_back((now, busy));
    }
}
