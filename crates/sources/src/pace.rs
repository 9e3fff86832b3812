//! How long callers are gathered before a reading, so that a crowd costs one.

use std::time::Duration;

use tokio::time::Instant;

/// A crowd that has just been answered is expected back for this long.
const RETURN_WITHIN: Duration = Duration::from_millis(10);

/// Callers are gathered until none has come for a quiet period, which grows with the crowd.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    min_quiet: Duration,
    quiet_per_caller: Duration,
    max_quiet: Duration,
    pub(crate) longest: Duration,
    /// Readings are cheap enough to start one as soon as the last crowd is back.
    counts_heads: bool,
}

impl Pace {
    /// For a repository.
    pub(crate) const FETCHES: Self = Self {
        min_quiet: Duration::from_millis(20),
        quiet_per_caller: Duration::from_micros(250),
        max_quiet: Duration::from_millis(80),
        longest: Duration::from_millis(500),
        counts_heads: false,
    };
    /// For a database or secret manager.
    pub(crate) const QUERIES: Self = Self {
        min_quiet: Duration::from_millis(2),
        quiet_per_caller: Duration::from_micros(50),
        max_quiet: Duration::from_millis(20),
        longest: Duration::from_millis(100),
        counts_heads: true,
    };

    pub(crate) fn quiet(&self, callers: u32) -> Duration {
        (self.min_quiet + self.quiet_per_caller * callers).min(self.max_quiet)
    }
}

/// The callers who shared the last reading. Under steady load the same ones ask again at once.
#[derive(Default)]
pub(crate) struct Crowd {
    gathered: u32,
    released: Option<(u32, Instant)>,
}

impl Crowd {
    pub(crate) fn note(&mut self, callers: u32, pace: Pace) {
        self.gathered = if pace.counts_heads { callers } else { 0 };
    }

    pub(crate) fn release(&mut self) {
        let size = std::mem::take(&mut self.gathered);
        self.released = (size > 1).then(|| (size, Instant::now()));
    }

    pub(crate) fn is_returning(&self) -> bool {
        self.released.is_some_and(|(_, at)| at.elapsed() < RETURN_WITHIN)
    }

    pub(crate) fn is_complete(&self, callers: u32) -> bool {
        self.released.is_some_and(|(size, _)| callers >= size)
    }
}
