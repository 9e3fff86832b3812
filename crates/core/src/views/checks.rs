//! The checks of sources that one request has made. Each may be a fetch, so none is made twice.

use std::sync::{Arc, Weak};

use confluo_sources::{Source, SourceError, State};

/// The checks that a request has made so far.
#[derive(Clone, Default)]
pub struct Checks {
    made: Vec<(Weak<dyn Source>, Result<State, SourceError>)>,
    /// No request waits, so further sources are taken as they were last fetched.
    glancing: bool,
}

impl Checks {
    pub(super) async fn state(&mut self, source: &Arc<dyn Source>) -> Result<State, SourceError> {
        let known = self.made.iter().find(|(checked, _)| std::ptr::addr_eq(checked.as_ptr(), Arc::as_ptr(source)));
        if let Some((_, state)) = known {
            return state.clone();
        }
        let state = if self.glancing { source.clone().glance() } else { source.clone().check() }.state().await;
        self.made.push((Arc::downgrade(source), state.clone()));
        state
    }

    /// Checks the same sources again. If one has changed, gives the checks made, for the request to go on with.
    pub(super) async fn repeat(&self) -> Result<(), Self> {
        let of = |made| Self { made, glancing: false };
        for (index, (source, before)) in self.made.iter().enumerate() {
            let Some(alive) = source.upgrade() else { return Err(of(self.made[..index].to_vec())) };
            let now = alive.check().state().await;
            if now != *before {
                return Err(of(self.made[..index].iter().cloned().chain([(source.clone(), now)]).collect()));
            }
        }
        Ok(())
    }

    /// The same sources as they are now, with no fetch. Those that are gone are left out.
    pub(crate) async fn glance(&self) -> Self {
        let mut now = Vec::with_capacity(self.made.len());
        for (source, _) in &self.made {
            if let Some(alive) = source.upgrade() {
                now.push((source.clone(), alive.glance().state().await));
            }
        }
        Self { made: now, glancing: true }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Weak<dyn Source>> {
        self.made.iter().map(|(source, _)| source)
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.made.len() == other.made.len()
            && self.made.iter().zip(&other.made).all(|(a, b)| a.0.ptr_eq(&b.0) && a.1 == b.1)
    }
}
