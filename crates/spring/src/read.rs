//! The routes that read configuration: what is cached for each, and how it is sent.

use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use confluo_core::access::Caller;
use confluo_core::fleet::{Content, Sightings};
use confluo_core::release::Pin;
use confluo_core::views::{Answer, Checks, Equivalent, Layer, View, Weigh};
use confluo_env::Charset;
use confluo_protocol::watch::WATCH_HEADER;
use confluo_sources::{Coordinates, Pass};
use http::header::{ACCEPT_CHARSET, ETAG, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::accept::Accept;
use crate::environment::Origins;
use crate::failure::Failure;
use crate::instance::{Reader, arrival};
use crate::route::{Form, Read};
use crate::settings::Settings;
use crate::{Reply, Spring, environment, file, merged};

const HELD: HeaderName = HeaderName::from_static("x-confluo-held");
const STALE: HeaderName = HeaderName::from_static("x-confluo-stale");
const DEGRADED: HeaderName = HeaderName::from_static("x-confluo-degraded");
/// Keeps the header well within what proxies and clients accept.
const MAX_HELD_CHARS: usize = 500;

/// All of a request that its answer depends on, as it arrived.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Key<Text = Box<str>> {
    target: Text,
    accept: Accept,
    /// What plain files are read as, if the request asks for something other than UTF-8.
    charset: Option<Charset>,
    /// Set for an instance that has named itself, whose origins carry stamps.
    pin: Option<Pin>,
    pass: Option<Arc<Pass>>,
}

impl Spring {
    pub(crate) fn key<'a>(&self, head: &'a Parts) -> Key<&'a str> {
        let asked = head.headers.get(ACCEPT_CHARSET).filter(|label| !label.as_bytes().eq_ignore_ascii_case(b"utf-8"));
        Key {
            target: head.uri.path_and_query().map_or("", |target| target.as_str()),
            accept: Accept::of(&head.headers),
            charset: asked.and_then(|label| label.to_str().ok()?.parse().ok()),
            pin: None,
            pass: self.pass(&head.headers),
        }
    }
}

impl<Text: AsRef<str>> Hash for Key<Text> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.target.as_ref(), self.accept).hash(state);
        self.pass.iter().for_each(|pass| pass.hash(state));
    }
}

impl Equivalent<Key> for Key<&str> {
    fn equivalent(&self, key: &Key) -> bool {
        (self.target, self.accept, self.charset, &self.pin) == (&key.target, key.accept, key.charset, &key.pin)
            && self.pass == key.pass
    }
}

/// A body, ready to send.
pub(crate) struct Encoded {
    pub(crate) body: Bytes,
    pub(crate) content_type: HeaderValue,
    /// Only plain files have one.
    pub(crate) etag: Option<HeaderValue>,
    /// The key is charged here, as a request can make it far larger than a small answer.
    key_bytes: usize,
    /// Set if whoever gets it counts as an instance.
    tracked: Option<(Arc<Content>, Sightings)>,
}

impl Encoded {
    pub(crate) fn new(content_type: HeaderValue, body: impl Into<Vec<u8>>) -> Self {
        Self::shared(content_type, body.into().into_boxed_slice().into())
    }

    pub(crate) fn shared(content_type: HeaderValue, body: Bytes) -> Self {
        Self { body, content_type, etag: None, key_bytes: 0, tracked: None }
    }
}

impl Weigh for Encoded {
    fn weight(&self) -> usize {
        self.body.len() + 3 * self.key_bytes + self.tracked.as_ref().map_or(0, |(content, _)| content.weight())
    }
}

impl Spring {
    /// `checks` are those of a look in the cache that has already failed.
    pub(crate) async fn read(
        &self,
        read: Read,
        head: &Parts,
        (caller, client): (&Caller, IpAddr),
        checks: Option<Checks>,
    ) -> Result<Reply, Failure> {
        let reader = Reader::of(&head.headers);
        let Reader::Named(id) = reader else {
            let answer = self.answer(read, self.key(head), caller, checks).await?;
            return Ok(self.reply_unnamed(&answer, reader, head, client));
        };
        let (mut pin, mut is_pinned) = (self.fleet.pin(&read.at.name, Some(id)), false);
        loop {
            let answer = self.answer(read.clone(), Key { pin: Some(pin), ..self.key(head) }, caller, None).await?;
            let mut reply = reply(&answer, &head.headers);
            let Some((content, _)) = answer.content.tracked.as_ref().filter(|_| head.method == Method::GET) else {
                return Ok(reply);
            };
            match self.fleet.served(id, content, is_pinned, || arrival(&head.headers, client)) {
                Ok(extras) => {
                    *reply.body_mut() = environment::with_extras(&answer.content.body, &extras).into();
                    return Ok(reply);
                }
                Err(first) => (pin, is_pinned) = (first, true),
            }
        }
    }

    pub(crate) fn reply_unnamed(
        &self,
        answer: &Answer<Encoded>,
        reader: Reader<'_>,
        head: &Parts,
        client: IpAddr,
    ) -> Reply {
        let mut reply = reply(answer, &head.headers);
        match (reader, &answer.content.tracked) {
            (Reader::Untracked, _) => drop(reply.headers_mut().insert(WATCH_HEADER, HeaderValue::from_static("1"))),
            (_, Some((content, sightings))) if head.method == Method::GET && self.fleet.is_news(sightings, client) => {
                self.fleet.served_to_address(client, content, || arrival(&head.headers, client));
            }
            _ => {}
        }
        reply
    }

    async fn answer(
        &self,
        Read { at, form, resolve_placeholders }: Read,
        key: Key<&str>,
        caller: &Caller,
        checks: Option<Checks>,
    ) -> Result<Arc<Answer<Encoded>>, Failure> {
        let checks = match checks {
            Some(checks) => checks,
            None => match self.answers.get(&key, caller).await {
                Ok(answer) => return Ok(answer),
                Err(checks) => checks,
            },
        };
        self.metrics.cold_reads.inc();
        let Key { target, accept, charset, pin, pass } = key;
        let (settings, keys, fleet) = (self.settings.clone(), self.keys.clone(), self.fleet.clone());
        let (key_bytes, is_named) = (target.len(), pin.is_some());
        let encode = move |view: &mut View<'_>| {
            let encoded = match &form {
                Form::Environment => {
                    let layers = layers(view, &settings)?;
                    // Only Spring's client asks for origins. Anything else that has no name may be a person with curl.
                    let content = (is_named || accept == Accept::Origins).then(|| fleet.content(view, &layers));
                    let origins = match &content {
                        Some(content) if accept == Accept::Origins && is_named => Origins::Stamped(content),
                        _ if accept == Accept::Origins => Origins::Plain,
                        _ => Origins::None,
                    };
                    let encoded = environment::encode(view, &layers, origins);
                    encoded.map(|it| Encoded { tracked: content.map(|content| (content, Sightings::default())), ..it })
                }
                Form::Merged(syntax) => {
                    merged::encode(&layers(view, &settings)?, *syntax, resolve_placeholders, &settings)
                }
                Form::File(path) if accept == Accept::Binary => file::binary(view, path, &settings),
                Form::File(path) => {
                    let keys = settings.decrypt_files.then_some(&*keys);
                    let how = file::Text { charset: charset.unwrap_or(settings.charset), resolve_placeholders, keys };
                    file::text(view, path, &how, &settings)
                }
            };
            encoded.map(|encoded| Encoded { key_bytes, ..encoded })
        };
        let request = (Coordinates { pass: pass.clone(), ..at }, pin.clone().unwrap_or_default());
        self.answers
            .build(Key { target: target.into(), accept, charset, pin, pass }, request, caller, checks, encode)
            .await
    }

    pub(crate) async fn inventory(&self, caller: &Caller) -> Result<Reply, Failure> {
        let inventory = serde_json::to_vec(&self.views.inventory(caller).await?.content).map_err(Failure::broken)?;
        Ok(crate::reply(StatusCode::OK, crate::JSON, inventory))
    }
}

pub(crate) fn layers<'a>(view: &mut View<'a>, settings: &Settings) -> Result<Vec<Layer<'a>>, Failure> {
    let layers = view.layers()?;
    if layers.is_empty() && !settings.accept_empty {
        return Err(Failure::new(StatusCode::NOT_FOUND, "no file applies to this name and these profiles"));
    }
    Ok(layers)
}

fn reply(answer: &Answer<Encoded>, request: &HeaderMap) -> Reply {
    let Encoded { body, content_type, etag, .. } = &answer.content;
    let unchanged = etag.is_some() && request.get(IF_NONE_MATCH) == etag.as_ref();
    let (status, body) =
        if unchanged { (StatusCode::NOT_MODIFIED, Bytes::new()) } else { (StatusCode::OK, body.clone()) };
    let mut reply = crate::reply(status, content_type.clone(), body);
    let headers = reply.headers_mut();
    if let Some(etag) = etag {
        headers.insert(ETAG, etag.clone());
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    if let Some(hold) = &answer.hold {
        let text: String = format!("{}; {}", hold.rejected, hold.problem).chars().take(MAX_HELD_CHARS).collect();
        headers.extend(utf8_percent_encode(&text, CONTROLS).to_string().try_into().ok().map(|text| (HELD, text)));
    }
    headers.extend(answer.missing.iter().map(|rank| (DEGRADED, HeaderValue::from(*rank))));
    if answer.stale {
        headers.insert(STALE, HeaderValue::from_static("true"));
    }
    reply
}
