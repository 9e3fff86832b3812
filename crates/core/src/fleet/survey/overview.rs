//! The fleet by version, and by what it reads.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use tokio::time::Instant;

use crate::access::Caller;
use crate::configs::{Client, DEFAULT_GROUP, DEFAULT_NAMESPACE, Gray, Key};
use crate::fleet::instance::{Facts, Instance};
use crate::fleet::{Fleet, Presence};
use crate::gate::SHARED;
use crate::overview::{Readers, Share, Spread};
use crate::rules::profile_of;

/// More than this cannot be told apart in a bar.
const MAX_SHARES: usize = 8;

impl Fleet {
    /// Every application whose configuration `caller` may read, or one. Those that lag or fail come first.
    pub fn spreads(&self, caller: &Caller, application: Option<&str>) -> Vec<Spread> {
        let (now, mut permitted, mut all) =
            (Instant::now(), HashMap::default(), HashMap::<CompactString, Spread>::default());
        self.roster.each(|instance| {
            if application.is_some_and(|name| !instance.key.belongs_to(name)) {
                return;
            }
            let facts = instance.facts.lock();
            let verdict = self.verdict(instance, &facts, now);
            if verdict.presence == Presence::Gone || !self.may_see(caller, &facts, &mut permitted) {
                return;
            }
            let spread = all.entry(instance.key.application.clone()).or_default();
            spread.stuck += usize::from(verdict.stuck);
            spread.unhealthy += usize::from(facts.health == Some(false));
            let confirmed = facts.confirmed.as_ref().map(|(_, mark)| mark);
            let version = confirmed.or(facts.reader.as_ref().and(facts.sent.as_ref())).map(|mark| &mark.version);
            let place = |version| {
                let wanted = (version, verdict.state, verdict.caught_up);
                spread.shares.iter().position(|it| (it.version.as_ref(), it.state, it.caught_up) == wanted)
            };
            let version = version.filter(|_| spread.shares.len() < MAX_SHARES || place(version).is_some());
            match place(version) {
                Some(place) => spread.shares[place].count += 1,
                None => spread.shares.push(Share {
                    version: version.cloned(),
                    state: verdict.state,
                    caught_up: verdict.caught_up,
                    count: 1,
                }),
            }
        });
        let named = all.into_iter().map(|(name, mut spread)| {
            spread.shares.sort_by_key(|it| (!it.caught_up, std::cmp::Reverse(it.count), it.state, it.version.clone()));
            Spread { application: name.into(), ..spread }
        });
        let mut spreads: Vec<_> = named.collect();
        let is_well = |it: &Spread| it.unhealthy == 0 && it.shares.iter().all(|share| share.caught_up);
        spreads.sort_unstable_by(|a, b| (is_well(a), &a.application).cmp(&(is_well(b), &b.application)));
        spreads
    }

    /// The instances that a new formal version of `key` would reach, or a new gray one.
    pub fn readers(&self, caller: &Caller, key: &Key, gray: Option<&Gray>, limit: usize) -> Readers {
        let (now, mut permitted, mut found) = (Instant::now(), HashMap::default(), Vec::new());
        let (audience, config) = (gray.map(Gray::audience), self.configs.get(key).ok().flatten());
        let is_a_file = gray.is_none() && self.views.is_stored() && key.group() == DEFAULT_GROUP;
        self.roster.each(|instance| {
            let facts = instance.facts.lock();
            let client = Client { address: &facts.about.address, tag: facts.listens.tag.as_deref(), instance: None };
            let listens = facts.listens.keys.contains_key(key)
                && match &audience {
                    Some(audience) => audience.includes(&client),
                    None => !config.iter().flat_map(|it| it.release.variants()).any(|it| it.audience.includes(&client)),
                };
            if (listens || is_a_file && reads_file(&facts, key))
                && !facts.is_gone(now)
                && self.may_see(caller, &facts, &mut permitted)
            {
                found.push((self.verdict(instance, &facts, now).caught_up, instance.clone()));
            }
        });
        let (total, caught_up) = (found.len(), found.iter().filter(|(caught_up, _)| *caught_up).count());
        let order = |a: &(bool, Arc<Instance>), b: &(bool, Arc<Instance>)| (a.0, &a.1.key).cmp(&(b.0, &b.1.key));
        if limit < total {
            found.select_nth_unstable_by(limit, order);
            found.truncate(limit);
        }
        found.sort_unstable_by(order);
        Readers {
            total,
            caught_up,
            instances: found.iter().map(|(_, instance)| self.describe(instance, now)).collect(),
        }
    }
}

/// By its name, which also holds for a file that does not exist yet, or because the answer has imported it.
fn reads_file(facts: &Facts, key: &Key) -> bool {
    let (Some(topic), Some((stem, _))) = (&facts.topic, key.data_id().rsplit_once('.')) else { return false };
    let at = topic.main_view();
    let mut labels = at.labels().chain(at.label.is_none().then_some(DEFAULT_NAMESPACE));
    let is_active = |profile| profile == "default" || at.profile_list().any(|active| active == profile);
    let is_imported = || {
        let outlook = topic.outlook.borrow();
        let mut prints = outlook.wanted.iter().flat_map(|it| &it.parts).flat_map(|it| it.content.content.prints());
        prints.any(|print| print.name.split_once('/').is_some_and(|(_, path)| path == key.data_id()))
    };
    labels.any(|label| label == key.namespace())
        && (at.names().chain([SHARED]).any(|name| profile_of(stem, name).is_some_and(is_active)) || is_imported())
}
