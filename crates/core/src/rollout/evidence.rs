//! Whether the canaries are well, with stable instances as the control.

use futures_util::{StreamExt, stream};

use super::Rollouts;
use crate::fleet::{Protocol, Standing};
use crate::rules::{Metric, Policy, Probe};

const PROBES_AT_ONCE: usize = 64;
/// So many stable instances are asked when a canary fails.
const CONTROLS: usize = 3;
/// Keeps a query within what servers accept.
const MAX_IN_QUERY: usize = 200;

/// Worst first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Failed(String),
    Unknown(String),
    Passed,
}

impl Rollouts {
    /// Judges canaries that run the candidate.
    pub(super) async fn judge(&self, policy: &Policy, canaries: &[&Standing], stable: &[&Standing]) -> Verdict {
        let mut worst = Verdict::Passed;
        for (canary, health) in canaries.iter().zip(self.health_of(&policy.probe, canaries).await) {
            let id = &canary.key.id;
            worst = worst.min(match health {
                // A refresh hides an earlier failure from the instance itself.
                _ if canary.health == Some(false) => Verdict::Failed(failure(canary)),
                Some(Ok(false)) => Verdict::Failed(failure(canary)),
                Some(Err(cause)) => Verdict::Unknown(format!("{id} cannot be probed: {cause}")),
                None if policy.metrics.is_empty() => Verdict::Unknown(format!(
                    "nothing shows that {id} is well: set `probe` or `metrics`, or promote it"
                )),
                Some(Ok(true)) | None => Verdict::Passed,
            });
        }
        if let Verdict::Failed(cause) = &worst {
            let controls = self.health_of(&policy.probe, &stable[..stable.len().min(CONTROLS)]).await;
            if !controls.is_empty() && controls.iter().all(|health| *health == Some(Ok(false))) {
                return Verdict::Unknown(format!("{cause}, but so do the stable instances"));
            }
            return worst;
        }
        for metric in policy.metrics.iter().filter(|_| !canaries.is_empty()) {
            worst = worst.min(self.measure(metric, canaries, stable).await.unwrap_or_else(Verdict::Unknown));
        }
        worst
    }

    /// For each, nothing if there is no way to ask it.
    async fn health_of(&self, probe: &Probe, instances: &[&Standing]) -> Vec<Option<Result<bool, String>>> {
        let probes: Vec<_> = instances.iter().map(|instance| self.health(probe, instance)).collect();
        stream::iter(probes).buffered(PROBES_AT_ONCE).collect().await
    }

    async fn health(&self, probe: &Probe, instance: &Standing) -> Option<Result<bool, String>> {
        match (probe, instance.key.protocol) {
            (_, Protocol::Library) if instance.health == Some(false) => Some(Ok(false)),
            (Probe::Url(template), _) => Some(match fill(template, instance) {
                Ok(url) => {
                    self.senses.probe(&url).await.inspect(|is_up| self.fleet.record_health(&instance.key, *is_up))
                }
                Err(missing) => Err(missing),
            }),
            // Its report says that its live objects were built and checked.
            (_, Protocol::Library) => Some(Ok(true)),
            (Probe::Actuator, Protocol::Spring) => self.fleet.probe(&instance.key).await,
            _ => None,
        }
    }

    async fn measure(&self, metric: &Metric, canaries: &[&Standing], stable: &[&Standing]) -> Result<Verdict, String> {
        let ask = async |instances: &[&Standing]| {
            let pattern = |name: fn(&Standing) -> &str| {
                // An id is a client's own text, so nothing of it may end the string or mean something in the pattern.
                let plain =
                    |it: &&Standing| name(it).replace(|c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c), ".");
                format!("({})", instances.iter().take(MAX_IN_QUERY).map(plain).collect::<Vec<_>>().join("|"))
            };
            let query = metric
                .query
                .replace("{addresses}", &pattern(|it| &it.address))
                .replace("{ids}", &pattern(|it| &it.key.id));
            let value =
                self.senses.query(&query).await.map_err(|cause| format!("Prometheus cannot be asked: {cause}"))?;
            value
                .filter(|value| !value.is_nan())
                .ok_or_else(|| format!("Prometheus has no result for `{}`", metric.query))
        };
        let value = ask(canaries).await?;
        if metric.max.is_some_and(|max| value <= max) {
            return Ok(Verdict::Passed);
        }
        let control = if stable.is_empty() { None } else { Some(ask(stable).await?) };
        let found = format!("`{}` is {value} for the canaries", metric.query);
        Ok(match (control, metric.max_ratio, metric.max) {
            (Some(control), Some(ratio), _) if value <= ratio * control => Verdict::Passed,
            (Some(control), None, _) if value <= control => {
                Verdict::Unknown(format!("{found}, but {control} for the rest"))
            }
            (Some(control), ..) => Verdict::Failed(format!("{found} and {control} for the stable instances")),
            (None, _, Some(_)) => Verdict::Failed(found),
            (None, _, None) => Verdict::Unknown(format!("{found}, with no stable instance to compare")),
        })
    }
}

fn failure(canary: &Standing) -> String {
    let cause = canary.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{} fails its check{cause}", canary.key.id)
}

/// Labels are the client's own text, so only plain ones may become part of a URL.
fn fill(template: &str, instance: &Standing) -> Result<String, String> {
    let (mut url, mut rest) = (String::new(), template);
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let value = if name == "address" { Some(&instance.address) } else { instance.labels.get(name) };
        let value = value.ok_or_else(|| format!("it has no label `{name}`"))?;
        match value.parse::<std::net::Ipv6Addr>() {
            Ok(address) => url.extend([before, "[", &address.to_string(), "]"]),
            Err(_)
                if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && !value.contains("..") =>
            {
                url.extend([before, value]);
            }
            Err(_) => return Err(format!("its `{name}` is not plain enough for a URL")),
        }
        rest = after;
    }
    Ok(url + rest)
}
