//! Discovery that is made of other discovery.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::select_all;
use parking_lot::Mutex;

use super::{BoxFuture, Discovery, DiscoveryError, Instance};

/// Asks its members in order: instances come from the first that has any, and names from all.
///
/// A member's failure is the answer, since a later member's list may be one that was never meant to be used.
/// Wrap a member in [`Cached`] to bridge its outages.
#[derive(Default)]
pub struct Composite(Vec<Box<dyn Discovery>>);

impl Composite {
    /// Adds a member after the others.
    #[must_use]
    pub fn with(mut self, member: impl Discovery) -> Self {
        self.0.push(Box::new(member));
        self
    }
}

impl Discovery for Composite {
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>> {
        Box::pin(async move {
            for member in &self.0 {
                let instances = member.instances(service).await?;
                if !instances.is_empty() {
                    return Ok(instances);
                }
            }
            Ok(Vec::new())
        })
    }

    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>> {
        Box::pin(async {
            let mut names = BTreeSet::new();
            for member in &self.0 {
                names.extend(member.services().await?);
            }
            Ok(names.into_iter().collect())
        })
    }

    fn changed(&self, service: &str) -> BoxFuture<'static, ()> {
        let never: BoxFuture<'static, ()> = Box::pin(std::future::pending());
        let any = select_all(self.0.iter().map(|member| member.changed(service)).chain([never]));
        Box::pin(async { drop(any.await) })
    }
}

/// Answers with a service's last known instances while its member cannot be reached.
pub struct Cached<D> {
    member: D,
    known: Mutex<HashMap<String, Vec<Instance>>>,
}

impl<D: Discovery> Cached<D> {
    /// Starts with nothing known.
    pub fn new(member: D) -> Self {
        Self { member, known: Mutex::default() }
    }
}

impl<D: Discovery> Discovery for Cached<D> {
    fn instances<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Vec<Instance>, DiscoveryError>> {
        Box::pin(async move {
            match self.member.instances(service).await {
                Err(outage @ DiscoveryError::Unavailable(_)) => self.known.lock().get(service).cloned().ok_or(outage),
                found => found.inspect(|found| drop(self.known.lock().insert(service.to_owned(), found.clone()))),
            }
        })
    }

    fn services(&self) -> BoxFuture<'_, Result<Vec<String>, DiscoveryError>> {
        self.member.services()
    }

    fn changed(&self, service: &str) -> BoxFuture<'static, ()> {
        self.member.changed(service)
    }
}
