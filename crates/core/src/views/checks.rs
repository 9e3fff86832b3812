//! The checks of sources that one request has made. Each may be a fetch, so none is made twice.

use std::sync::{Arc, Weak};

use confluo_sources::{Source, SourceError, State};

/// The checks that a request has made so far.
#[derive(Clone, Default)]
pub struct Checks(Vec<(Weak<dyn Source>, Result<State, SourceError>)>);

impl Checks {
    pub(super) async fn state(&mut self, source: &Arc<dyn Source>) -> Result<State, SourceError> {
        let known = self.0.iter().find(|(checked, _)| std::ptr::addr_eq(checked.as_ptr(), Arc::as_ptr(source)));
        if let Some((_, state)) = known {
            return state.clone();
        }
        let state = source.clone().check().state().await;
        self.0.push((Arc::downgrade(source), state.clone()));
        state
    }

    /// Checks the same sources again. If one has changed, gives the checks made, for the request to go on with.
    pub(super) async fn repeat(&self) -> Result<(), Self> {
        for (index, (source, before)) in self.0.iter().enumerate() {
            let Some(alive) = source.upgrade() else { return Err(Self(self.0[..index].to_vec())) };
            let now = alive.check().state().await;
            if now != *before {
                return Err(Self(self.0[..index].iter().cloned().chain([(source.clone(), now)]).collect()));
            }
        }
        Ok(())
    }

    /// The same sources as they are now, with no fetch. Those that are gone are left out.
    pub(crate) async fn glance(&self) -> Self {
        let mut now = Vec::with_capacity(self.0.len());
        for (source, _) in &self.0 {
            if let Some(alive) = source.upgrade() {
                now.push((source.clone(), glance(alive).await));
            }
        }
        Self(now)
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Weak<dyn Source>> {
        self.0.iter().map(|(source, _)| source)
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| a.0.ptr_eq(&b.0) && a.1 == b.1)
    }
}

/// A source's state, without the fetch that a request would cause.
pub(crate) async fn glance(source: Arc<dyn Source>) -> Result<State, SourceError> {
    match source.last_fetched() {
        Some(state) => Ok(state),
        None => source.check().state().await,
    }
}
