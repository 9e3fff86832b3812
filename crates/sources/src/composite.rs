//! Several back ends as one. Its version is made of its members', so the gate judges their merged result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;

use crate::pool::{Pool, Pooled, Usage};
use crate::{
    Backend, Check, ContentId, Coordinates, Entry, Head, Member, Members, Shape, Snapshot, Source, SourceError,
    SourceStatus, State,
};

/// A member's source, with its heads.
type Part = (Arc<dyn Source>, Vec<Head>);

/// The label of a request that names none, for which each member takes its own default.
const DEFAULT_LABEL: &str = "(default)";
/// Stands in a version for a member that is left out.
const MISSING: &str = "missing";

/// Serves the documents of several back ends, one after the other.
pub struct CompositeBackend {
    members: Vec<Arc<dyn Backend>>,
    may_degrade: bool,
    /// By label and by the addresses of the members' sources, which each composite keeps alive.
    pool: Pool<(Option<String>, Vec<usize>), Composite>,
}

impl CompositeBackend {
    /// `members` are strongest first. Call it inside the runtime.
    pub fn new(members: Vec<Arc<dyn Backend>>, fail_on_error: bool) -> Self {
        Self { members, may_degrade: !fail_on_error, pool: Pool::start() }
    }
}

impl Backend for CompositeBackend {
    fn sources(&self, at: &Coordinates) -> Result<Vec<Arc<dyn Source>>, SourceError> {
        let at = Coordinates { label: at.label.clone().filter(|label| label != DEFAULT_LABEL), ..at.clone() };
        let choices = |member: &Arc<dyn Backend>| match member.sources(&at) {
            Err(SourceError::TokenMissing(_)) if self.may_degrade => Ok(Vec::new()),
            other => other,
        };
        let members = self.members.iter().map(choices).collect::<Result<Vec<_>, _>>()?;
        let addresses = members.iter().flatten().map(|source| Arc::as_ptr(source).cast::<()>().addr()).collect();
        let make = |_: &_| {
            let names: Vec<_> = members.iter().flatten().map(|source| source.name()).collect();
            let (name, may_degrade) = (names.join(" + "), self.may_degrade);
            Composite { name, members: members.clone(), at: at.clone(), may_degrade, usage: Usage::default() }
        };
        Ok(vec![self.pool.get((at.label.clone(), addresses), make)])
    }

    fn eager(&self) -> Vec<Arc<dyn Source>> {
        self.members.iter().filter(|_| !self.may_degrade).flat_map(|member| member.eager()).collect()
    }

    fn status(&self) -> Vec<SourceStatus> {
        self.members.iter().flat_map(|member| member.status()).collect()
    }

    fn takes_passes(&self) -> bool {
        self.members.iter().any(|member| member.takes_passes())
    }

    fn is_listable(&self) -> bool {
        false
    }
}

struct Composite {
    name: String,
    /// For each member, the sources to try.
    members: Vec<Vec<Arc<dyn Source>>>,
    /// The first request. Only its label matters to the members' heads.
    at: Coordinates,
    may_degrade: bool,
    usage: Usage,
}

impl Pooled for Composite {
    fn usage(&self) -> &Usage {
        &self.usage
    }
}

impl Composite {
    fn sources(&self) -> impl Iterator<Item = &Arc<dyn Source>> {
        self.members.iter().flatten()
    }

    /// `None` for a member that is left out.
    fn tolerate<T>(&self, outcome: Result<T, SourceError>) -> Result<Option<T>, SourceError> {
        match outcome {
            Err(error) if self.may_degrade && !matches!(error, SourceError::TokenRefused { .. }) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn look(self: Arc<Self>, look: fn(Arc<dyn Source>) -> Check) -> Check {
        self.usage.note();
        let firsts: Vec<_> = self.members.iter().map(|sources| sources.first().cloned().map(look)).collect();
        let done = |check: &Option<Check>| match check {
            Some(Check::Pending(_)) => None,
            Some(Check::Done(state)) => Some(Some(*state)),
            None => Some(None),
        };
        if let Some(states) = firsts.iter().map(done).collect::<Option<Vec<_>>>() {
            return Check::Done(combine(&states));
        }
        Check::Pending(Box::pin(async move {
            let member = async |sources: &Vec<Arc<dyn Source>>, first: Option<Check>| {
                let Some(first) = first else { return Ok(None) };
                let mut state = first.state().await;
                for next in &sources[1..] {
                    if matches!(state, Err(SourceError::NoSuchRepository(_))) {
                        state = look(next.clone()).state().await;
                    }
                }
                self.tolerate(state)
            };
            let mut checks = Vec::new();
            for (sources, first) in self.members.iter().zip(firsts) {
                checks.push(member(sources, first));
            }
            Ok(combine(&join_all(checks).await.into_iter().collect::<Result<Vec<_>, _>>()?))
        }))
    }

    /// The first of a member's sources that exists, with its heads.
    fn heads_of(&self, sources: &[Arc<dyn Source>]) -> Result<Part, SourceError> {
        let mut outcomes = sources.iter().map(|source| Ok((source.clone(), source.heads(&self.at)?)));
        let found = outcomes.find(|outcome| !matches!(outcome, Err(SourceError::NoSuchRepository(_))));
        found.unwrap_or_else(|| Err(SourceError::NoSuchRepository(self.at.name.clone())))
    }

    fn assemble(&self, parts: Vec<Option<Part>>) -> Arc<dyn Snapshot> {
        let mut members =
            Members { present: Vec::new(), count: parts.len(), missing: Vec::new(), may_degrade: self.may_degrade };
        let mut versions = Vec::new();
        for (rank, part) in parts.into_iter().enumerate() {
            let Some((source, heads)) = part else {
                members.missing.push(rank);
                versions.push(MISSING.to_owned());
                continue;
            };
            versions.push(heads.iter().map(|head| head.snapshot.version()).collect::<Vec<_>>().join("/"));
            let labels = heads.into_iter().enumerate().rev();
            members.present.extend(labels.map(|(at, head)| Member { place: (rank, at), source: source.clone(), head }));
        }
        Arc::new(Assembly { version: versions.join("+"), members })
    }
}

fn combine(states: &[Option<State>]) -> State {
    let mut hasher = DefaultHasher::new();
    states.iter().for_each(|state| state.map(|state| (state.generation, state.stale)).hash(&mut hasher));
    State { generation: hasher.finish(), stale: states.iter().flatten().any(|state| state.stale) }
}

impl Source for Composite {
    fn name(&self) -> &str {
        &self.name
    }

    fn check(self: Arc<Self>) -> Check {
        self.look(Source::check)
    }

    fn fetches(&self) -> bool {
        self.sources().any(|source| source.fetches())
    }

    fn glance(self: Arc<Self>) -> Check {
        self.look(Source::glance)
    }

    fn invalidate(&self) {
        self.sources().for_each(|source| source.invalidate());
    }

    fn heads(&self, _: &Coordinates) -> Result<Vec<Head>, SourceError> {
        let outcomes: Vec<_> = self.members.iter().map(|sources| self.heads_of(sources)).collect();
        // With no member at all the answer would be empty. An outage says more than a missing label.
        if outcomes.iter().all(Result::is_err) {
            let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
            if let Some(error) = errors.min_by_key(|error| !matches!(error, SourceError::Unavailable { .. })) {
                return Err(error.clone());
            }
        }
        let parts = outcomes.into_iter().map(|outcome| self.tolerate(outcome)).collect::<Result<Vec<_>, _>>()?;
        let exact = parts.iter().flatten().flat_map(|(_, heads)| heads).any(|head| head.exact);
        let label = self.at.label.as_deref().unwrap_or(DEFAULT_LABEL).to_owned();
        Ok(vec![Head { label, snapshot: self.assemble(parts), exact }])
    }

    fn snapshot(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, SourceError> {
        let mut parts = Vec::new();
        for (sources, versions) in self.members.iter().zip(version.split('+')) {
            if versions == MISSING {
                parts.push(None);
                continue;
            }
            let Some((source, mut heads)) = self.tolerate(self.heads_of(sources))? else { return Ok(None) };
            if versions.split('/').count() != heads.len() {
                return Ok(None);
            }
            for (head, version) in heads.iter_mut().zip(versions.split('/')) {
                let Some(snapshot) = source.snapshot(version)? else { return Ok(None) };
                head.snapshot = snapshot;
            }
            parts.push(Some((source, heads)));
        }
        Ok((version.split('+').count() == self.members.len()).then(|| self.assemble(parts)))
    }

    fn keeps_recent(&self) -> bool {
        true
    }

    fn keeps_copies(&self) -> bool {
        self.sources().all(|source| source.keeps_history() || source.keeps_copies())
    }

    fn retain(&self, snapshot: &Arc<dyn Snapshot>) {
        if let Shape::Members(members) = snapshot.shape() {
            members.present.iter().for_each(|member| member.source.retain(&member.head.snapshot));
        }
    }

    fn locations(&self, _: &dyn Snapshot, _: &Coordinates, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(Vec::new())
    }

    fn describe(&self, path: &str) -> String {
        path.to_owned()
    }
}

/// It has no files but its members'.
struct Assembly {
    version: String,
    members: Members,
}

impl Snapshot for Assembly {
    fn version(&self) -> &str {
        &self.version
    }

    fn public_version(&self) -> Option<&str> {
        None
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Members(&self.members)
    }

    fn find(&self, _: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(None)
    }

    fn read(&self, _: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(None)
    }

    fn list(&self, _: &str, _: &str) -> Result<Vec<Entry>, SourceError> {
        Ok(Vec::new())
    }

    fn find_rule(&self, _: &str, _: &str) -> Result<Option<ContentId>, SourceError> {
        Ok(None)
    }

    fn read_rule(&self, _: &str, _: &str) -> Result<Option<Bytes>, SourceError> {
        Ok(None)
    }

    fn list_rules(&self, _: &str) -> Result<Vec<String>, SourceError> {
        Ok(Vec::new())
    }
}
