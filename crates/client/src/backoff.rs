//! Growing, jittered pauses, so that a fleet does not come back to its server all at once.

use std::time::Duration;

#[derive(Clone)]
pub(crate) struct Backoff {
    pub(crate) next: Duration,
    pub(crate) multiplier: f64,
    pub(crate) most: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { next: Duration::from_millis(250), multiplier: 2.0, most: Duration::from_secs(10) }
    }
}

impl Backoff {
    /// From half of the present interval to all of it.
    pub(crate) fn pause(&mut self) -> Duration {
        let interval = self.next.min(self.most);
        self.next = Duration::try_from_secs_f64(interval.as_secs_f64() * self.multiplier).unwrap_or(self.most);
        interval / 2 + (interval / 2).mul_f64(fastrand::f64())
    }
}
