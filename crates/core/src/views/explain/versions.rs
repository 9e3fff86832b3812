//! The recent versions of a label, and what an application had in one of them.

use std::sync::Arc;

use confluo_sources::{Coordinates, SourceError};

use super::{Explanation, explain};
use crate::access::Caller;
use crate::overview::Versions;
use crate::release::Pin;
use crate::views::{Answer, Checks, View, ViewError, Views};

impl Views {
    /// The versions of the strongest label of `at` that the gate has seen lately, or that its rollouts keep.
    pub async fn versions(self: &Arc<Self>, at: Coordinates, caller: &Caller) -> Result<(String, Versions), ViewError> {
        let served = |view: &mut View<'_>| {
            // A grant on a namespace holds only for an answer that has read some of its files.
            _ = view.layers();
            let (label, version) = view.versions().last().unwrap_or_default();
            Ok::<_, ViewError>((
                view.source.name().to_owned(),
                label.to_owned(),
                version.to_owned(),
                view.units().pop(),
            ))
        };
        let (source, label, served, unit) = self.read(at, Some(caller), served).await?.content.clone();
        let mut versions: Vec<_> = self.gate.ledger.history(&source, &label).iter().map(ToString::to_string).collect();
        let kept = unit.and_then(|unit| self.steering().line(&unit)).map(|line| line.earlier).unwrap_or_default();
        for version in [served.clone()].into_iter().chain(kept.iter().map(ToString::to_string)) {
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
        Ok((label, Versions { served, versions }))
    }

    /// [`Self::explain`] at one of [`Self::versions`]. Any other could be that of a label beyond the caller's rights.
    pub async fn explain_at(
        self: &Arc<Self>,
        (at, version): (Coordinates, String),
        key: Option<String>,
        caller: &Caller,
        reveal: bool,
    ) -> Result<Arc<Answer<Explanation>>, ViewError> {
        let (label, known) = self.versions(at.clone(), caller).await?;
        let gone = ViewError::from(SourceError::BadRequest(format!("{version} is not a recent version of {label}")));
        if !known.versions.contains(&version) {
            return Err(gone);
        }
        let (pin, asker) = (Pin::of([(label.as_str(), version.as_str())]), caller.clone());
        let work = move |view: &mut View<'_>| {
            // A pin that cannot be had gives way to the newest version.
            if !view.versions().any(|(_, served)| served == version) {
                return Err(gone.clone());
            }
            let keys = explain(&view.layers()?, key.as_deref(), reveal);
            let is_application = |name: &str| view.gate.ledger.is_application(name);
            match !reveal || view.reads.ask(|reading| asker.may_reveal(reading, &is_application)) {
                true => Ok(Explanation { version: view.version(), keys }),
                false => Err(ViewError::Denied(format!("{} lacks the right to decrypt these values", asker.name()))),
            }
        };
        self.read_pinned(at, pin, Some(caller), &mut Checks::default(), work).await
    }
}
