//! The long poll of v1, and the views of who listens to what.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use confluo_core::access::Right;
use confluo_core::configs::{Client, ConfigError, Key, Listen, Listener, Listening};
use confluo_core::fleet::{Arrival, Member};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prometheus_client::metrics::gauge::Gauge;
use serde_json::{Map, Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::call::{Call, header};
use super::form::{decode, number};
use super::reply::{self, Answer, Api, Reply, TEXT, header_value};
use crate::failure::{Failure, Kind};
use crate::write::{authorize, may};

const MAX_KEYS: usize = 10_000;
const MIN_HOLD: Duration = Duration::from_secs(10);
const MAX_HOLD: Duration = Duration::from_secs(300);
/// A poll is answered this long before the client would give up.
const MARGIN: Duration = Duration::from_millis(500);
/// Java 1.x polls again the moment that it is refused.
const REFUSAL_DELAY: Duration = Duration::from_secs(1);
const END_OF_RECORD: char = '\u{1}';
const END_OF_FIELD: char = '\u{2}';
/// What Java's `URLEncoder` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'*');

/// One configuration of a poll. Its names are echoed as the client spelled them.
struct Record<'a> {
    key: Key,
    group: &'a str,
    tenant: &'a str,
    md5: &'a str,
}

struct Poller {
    address: CompactString,
    tag: Option<CompactString>,
    member: Option<Member>,
    wake: Notify,
}

impl Listener for Poller {
    fn client(&self) -> Client<'_> {
        let instance = self.member.as_ref().map(|member| (&*member.key().application, &*member.key().id));
        Client { address: &self.address, tag: self.tag.as_deref(), instance }
    }

    fn changed(&self, _: &Key) {
        self.wake.notify_one();
    }
}

/// Counts a held poll until it is answered or its client hangs up.
struct Held<'a>(&'a Gauge);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(super) async fn answer(call: &Call<'_>) -> Answer {
    // Some clients encode the list twice.
    let list = decode(call.form.required("Listening-Configs")?)?;
    let records = parse(&list)?;
    let timeout =
        header(call.head, "long-pulling-timeout").map(|text| number("Long-Pulling-Timeout", text)).transpose()?;
    let hold = match timeout {
        Some(timeout) if header(call.head, "long-pulling-timeout-no-hangup") != Some("true") => {
            Duration::from_millis(timeout).saturating_sub(MARGIN).clamp(MIN_HOLD, MAX_HOLD)
        }
        _ => Duration::ZERO,
    };
    let changed = match wait(call, &records, hold).await {
        Ok(changed) => changed,
        Err(failure) => {
            sleep(REFUSAL_DELAY).await;
            return Err(failure);
        }
    };
    let list = utf8_percent_encode(&changed.into_iter().map(Record::echo).collect::<String>(), ESCAPED).to_string();
    let mut reply = reply::body(TEXT, if list.is_empty() { String::new() } else { format!("{list}\n") });
    if timeout.is_none() {
        reply.headers_mut().insert("probe-modify-response-new", header_value(&list));
    }
    Ok(reply)
}

/// The records that differ, as soon as there are any, or none once `hold` has passed or the server stops.
async fn wait<'a>(call: &Call<'_>, records: &'a [Record<'a>], hold: Duration) -> Result<Vec<&'a Record<'a>>, Failure> {
    let shared = call.shared;
    records.iter().try_for_each(|record| authorize(&call.caller, Right::Read, &record.key))?;
    let about = Arrival { address: call.address.to_string().into(), ..Arrival::default() };
    let member =
        (!records.is_empty()).then(|| shared.fleet.join(call.application(), about, call.tag(), Some(hold))).flatten();
    if let Some(member) = &member {
        records.iter().for_each(|record| member.holds(&record.key, record.md5));
    }
    let (address, tag) = (call.claimed_address(), call.tag().map(Into::into));
    let poller = Arc::new(Poller { address, tag, member, wake: Notify::new() });
    let listening = shared.configs.listening(&poller);
    let (mut rights, mut deadline) = (shared.access.watch(), pin!(sleep(hold)));
    shared.http.held_polls.inc();
    let _held = Held(&shared.http.held_polls);
    loop {
        let changed = compare(call, &listening, records)?;
        if !changed.is_empty() || hold.is_zero() {
            return Ok(changed);
        }
        tokio::select! {
            () = poller.wake.notified() => {}
            Ok(()) = rights.changed() => {}
            () = &mut deadline => return Ok(changed),
            () = shared.stopped() => return Ok(changed),
        }
    }
}

fn compare<'a>(
    call: &Call<'_>,
    listening: &Listening,
    records: &'a [Record<'a>],
) -> Result<Vec<&'a Record<'a>>, Failure> {
    let mut changed = Vec::new();
    for record in records {
        authorize(&call.caller, Right::Read, &record.key)?;
        match listening.listen(&record.key, record.md5) {
            Ok(true) => changed.push(record),
            // While a mount is down its clients keep what they have. The poll wakes when it is back.
            Ok(false) | Err(ConfigError::Unavailable(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(changed)
}

fn parse(list: &str) -> Result<Vec<Record<'_>>, Failure> {
    let mut records = Vec::new();
    for record in list.trim_end_matches(['\r', '\n']).split_terminator(END_OF_RECORD) {
        if records.len() == MAX_KEYS {
            return Err(Kind::TooLarge.because(format_args!("a poll has at most {MAX_KEYS} configurations")));
        }
        let (data_id, group, md5, tenant) = match record.splitn(5, END_OF_FIELD).collect::<Vec<_>>()[..] {
            [data_id, group, md5] => (data_id, group, md5, ""),
            [data_id, group, md5, tenant] => (data_id, group, md5, tenant),
            _ => {
                let number = records.len() + 1;
                return Err(Kind::Invalid.because(format_args!(
                    "record {number} of Listening-Configs is not dataId%02group%02md5[%02tenant]%01"
                )));
            }
        };
        records.push(Record { key: Key::new(tenant, group, data_id)?, group, tenant, md5 });
    }
    Ok(records)
}

impl Record<'_> {
    fn echo(&self) -> String {
        let (data_id, group) = (self.key.data_id(), self.group);
        match self.tenant {
            "" => format!("{data_id}{END_OF_FIELD}{group}{END_OF_RECORD}"),
            tenant => format!("{data_id}{END_OF_FIELD}{group}{END_OF_FIELD}{tenant}{END_OF_RECORD}"),
        }
    }
}

/// The addresses that listen to one configuration.
pub(super) fn listeners(call: &Call<'_>) -> Answer {
    let listens = call.shared.configs.listeners_of(&call.key(Right::Read)?);
    Ok(view(call, "config", listens.iter(), |listen| listen.address.clone()))
}

/// The configurations that one address listens to.
pub(super) fn listens(call: &Call<'_>) -> Answer {
    let listens = call.shared.configs.listeners_at(call.form.required("ip")?);
    let is_wanted = |key: &Key| call.form.text("all") == "true" || key.namespace() == call.namespace();
    let shown = listens.iter().filter(|listen| is_wanted(&listen.key) && may(&call.caller, Right::Read, &listen.key));
    Ok(view(call, "ip", shown, |Listen { key, .. }| format!("{}+{}+{}", key.data_id(), key.group(), key.namespace())))
}

fn view<'a>(
    call: &Call<'_>,
    by: &str,
    listens: impl Iterator<Item = &'a Listen>,
    name: fn(&Listen) -> String,
) -> Reply {
    let md5 = |listen: &Listen| Value::from(listen.md5.as_ref().map_or("", |md5| md5.as_str()));
    let held: Map<_, _> = listens.map(|listen| (name(listen), md5(listen))).collect();
    call.api.result(match call.api {
        // The misspelling is Nacos's.
        Api::V1 | Api::V2 => json!({ "collectStatus": 200, "lisentersGroupkeyStatus": held }),
        Api::V3 => json!({ "queryType": by, "listenersStatus": held }),
    })
}
