//! The routes that read configuration: what is cached for each, and how it is sent.

use std::hash::{Hash, Hasher};

use bytes::Bytes;
use confluo_core::access::Caller;
use confluo_core::views::{Answer, Checks, Equivalent, Layer, View, Weigh};
use confluo_env::Charset;
use http::header::{ACCEPT_CHARSET, ETAG, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::accept::Accept;
use crate::failure::Failure;
use crate::route::{Form, Read};
use crate::settings::Settings;
use crate::{Reply, Spring, environment, file, merged};

const HELD: HeaderName = HeaderName::from_static("x-confluo-held");
const STALE: HeaderName = HeaderName::from_static("x-confluo-stale");
/// Keeps the header well within what proxies and clients accept.
const MAX_HELD_CHARS: usize = 500;

/// All of a request that its answer depends on, as it arrived.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Key<Text = Box<str>> {
    target: Text,
    accept: Accept,
    /// What plain files are read as, if the request asks for something other than UTF-8.
    charset: Option<Charset>,
}

impl<'a> Key<&'a str> {
    pub(crate) fn of(head: &'a Parts) -> Self {
        let asked = head.headers.get(ACCEPT_CHARSET).filter(|label| !label.as_bytes().eq_ignore_ascii_case(b"utf-8"));
        Self {
            target: head.uri.path_and_query().map_or("", |target| target.as_str()),
            accept: Accept::of(&head.headers),
            charset: asked.and_then(|label| label.to_str().ok()?.parse().ok()),
        }
    }
}

impl<Text: AsRef<str>> Hash for Key<Text> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.target.as_ref(), self.accept).hash(state);
    }
}

impl Equivalent<Key> for Key<&str> {
    fn equivalent(&self, key: &Key) -> bool {
        (self.target, self.accept, self.charset) == (&key.target, key.accept, key.charset)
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
}

impl Encoded {
    pub(crate) fn new(content_type: HeaderValue, body: impl Into<Vec<u8>>) -> Self {
        Self::shared(content_type, body.into().into_boxed_slice().into())
    }

    pub(crate) fn shared(content_type: HeaderValue, body: Bytes) -> Self {
        Self { body, content_type, etag: None, key_bytes: 0 }
    }
}

impl Weigh for Encoded {
    fn weight(&self) -> usize {
        self.body.len() + 3 * self.key_bytes
    }
}

impl Spring {
    pub(crate) async fn read(
        &self,
        read: Read,
        head: &Parts,
        caller: &Caller,
        checks: Checks,
    ) -> Result<Reply, Failure> {
        self.metrics.cold_reads.inc();
        let Read { at, form, resolve_placeholders } = read;
        let Key { target, accept, charset } = Key::of(head);
        let (settings, keys, key_bytes) = (self.settings.clone(), self.keys.clone(), target.len());
        let encode = move |view: &mut View<'_>| {
            let encoded = match &form {
                Form::Environment => {
                    let layers = layers(view, &settings)?;
                    environment::encode(view, &layers, accept == Accept::Origins)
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
        let answer =
            self.answers.build(Key { target: target.into(), accept, charset }, at, caller, checks, encode).await?;
        Ok(reply(&answer, &head.headers))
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

pub(crate) fn reply(answer: &Answer<Encoded>, request: &HeaderMap) -> Reply {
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
    if answer.stale {
        headers.insert(STALE, HeaderValue::from_static("true"));
    }
    reply
}
