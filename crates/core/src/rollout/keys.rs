//! Lines for the configurations that Nacos clients read by key.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Line, Offer, Rollouts, Unit};
use crate::configs::{Governed, Key, Version};
use crate::gate::Ticket;
use crate::release::{Audience, Release, Variant};

#[derive(Default)]
pub(super) struct Keys {
    /// The version of each namespace when it was last looked at.
    seen: HashMap<String, String>,
    /// The content of the versions that a line names, by checksum.
    pub(super) contents: HashMap<Key, HashMap<Arc<str>, Arc<Version>>>,
}

impl Rollouts {
    /// Offers each governed key's formal version to its line. The first that a line sees is its stable one.
    pub(super) fn follow_keys(&self) {
        let mut keys = self.keys.lock();
        let with_lines: HashSet<_> = keys.contents.keys().map(|key| key.namespace().to_owned()).collect();
        let mut moved = Vec::new();
        for governed in self.configs.governed(|namespace| with_lines.contains(namespace)) {
            if keys.seen.insert(governed.namespace.clone(), governed.version.clone()).as_ref()
                != Some(&governed.version)
            {
                moved.extend(self.follow(&mut keys, &governed));
            }
        }
        drop(keys);
        moved.iter().for_each(|unit| self.steer_key(unit));
    }

    fn follow(&self, keys: &mut Keys, governed: &Governed) -> Vec<Unit> {
        let (mut moved, mut present) = (Vec::new(), HashSet::default());
        for (key, formal) in governed.formal_versions() {
            let policy = governed.policies.of_data_id(key.data_id());
            if policy.is_none() && !keys.contents.contains_key(key) {
                continue;
            }
            present.insert(key);
            let (unit, version) = (Unit::Config { key: key.clone() }, Arc::<str>::from(formal.md5.as_str()));
            let known = self.steering().line(&unit);
            if known.as_ref().is_some_and(|line| line.offered == version && line.policy.as_ref() == policy) {
                keys.contents.entry(key.clone()).or_default().entry(version).or_insert_with(|| formal.clone());
                continue;
            }
            keys.contents.entry(key.clone()).or_default().insert(version.clone(), formal.clone());
            let line = known.unwrap_or_else(|| Line::new(unit.clone(), version.clone()));
            let offer = Offer { policy: policy.cloned(), is_stable: line.stable == version, ..Offer::new(version) };
            if self.steering().offer(line, offer, Ticket::default()).is_none() {
                keys.seen.remove(&governed.namespace);
            }
            moved.push(unit);
        }
        // A deletion takes effect at once. A mounted file that is only held back keeps its line.
        let own = keys.contents.keys().filter(|key| key.namespace() == governed.namespace && !present.contains(key));
        for key in own.filter(|key| self.configs.get(key).is_ok()) {
            let end = |line: &mut Line| (line.policy, line.run, line.blocked) = (None, None, None);
            self.steering().edit(&Unit::Config { key: key.clone() }, None, end);
        }
        moved
    }

    /// Gives the readers of a key what its line shows.
    pub(super) fn steer_key(&self, unit: &Unit) {
        let Unit::Config { key } = unit else { return };
        let mut keys = self.keys.lock();
        let Some((line, shown)) = self.steering().line(unit).zip(self.steering().shown(unit)) else {
            keys.contents.remove(key);
            return self.configs.steer(key, None);
        };
        let contents = keys.contents.entry(key.clone()).or_default();
        let candidate = shown.canaries.as_ref().map(|(candidate, _)| candidate);
        let named = [&line.stable, &line.offered, &shown.stable].into_iter().chain(&line.earlier).chain(candidate);
        contents.retain(|version, _| named.clone().any(|it| it == version));
        let release = contents.get(&shown.stable).map(|stable| {
            let mut release = Release::new(Some(stable.clone()));
            if let Some((candidate, cohort)) = &shown.canaries
                && let Some(version) = contents.get(candidate)
            {
                let audience =
                    Audience::Instances(cohort.iter().map(|it| (it.application.clone(), it.id.clone())).collect());
                release.offer(Variant { name: "canary".into(), priority: 0, audience, version: version.clone() });
            }
            release
        });
        self.configs.steer(key, release);
    }
}
