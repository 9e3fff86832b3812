//! A waker of our own between the runtime and a connection.
//!
//! `h2` wakes its connection for every frame that is queued. Here one task does both, so the runtime would schedule
//! it a second time for each request, and perhaps rouse another thread for that. A [`Signal`] notes such wakes and
//! goes round again instead. It also lets a task skip futures that have not been woken.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;

/// How often a poll goes round before it lets other tasks run.
const MAX_ROUNDS: usize = 8;

pub(super) struct Signal {
    state: Arc<State>,
    waker: Waker,
}

struct State(Mutex<Phase>);

enum Phase {
    Woken,
    Running,
    Parked(Waker),
}

impl Wake for State {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let before = mem::replace(&mut *self.0.lock(), Phase::Woken);
        if let Phase::Parked(task) = before {
            task.wake();
        }
    }
}

impl Signal {
    pub(super) fn new() -> Self {
        let state = Arc::new(State(Mutex::new(Phase::Woken)));
        Self { waker: state.clone().into(), state }
    }

    pub(super) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Calls `step` with this signal's waker for as long as that keeps being woken, and not at all if it was not.
    pub(super) fn poll<T>(&self, task: &Context<'_>, mut step: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        for _ in 0..MAX_ROUNDS {
            let mut phase = self.state.0.lock();
            if !matches!(*phase, Phase::Woken) {
                *phase = Phase::Parked(task.waker().clone());
                return Poll::Pending;
            }
            *phase = Phase::Running;
            drop(phase);
            if let Poll::Ready(done) = step(&mut Context::from_waker(&self.waker)) {
                return Poll::Ready(done);
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }

    /// Within a step: whether another will follow at once.
    pub(super) fn is_woken(&self) -> bool {
        matches!(*self.state.0.lock(), Phase::Woken)
    }

    /// Within a step that has yet to poll everything: forgets the wakes so far.
    pub(super) fn clear(&self) {
        *self.state.0.lock() = Phase::Running;
    }
}

/// Polls `future` only when it was woken. Polling a channel that all connections share would take its lock.
pub(super) async fn when_woken<F: Future>(future: F) -> F::Output {
    let (signal, mut future) = (Signal::new(), pin!(future));
    poll_fn(|task| signal.poll(task, |cx| future.as_mut().poll(cx))).await
}
