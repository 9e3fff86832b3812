//! One file of the source, as bytes or as text with its placeholders filled in.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::Bytes;
use confluo_cipher::{Keys, MARKER};
use confluo_core::views::View;
use confluo_env::{Charset, Format};
use http::{HeaderValue, StatusCode};
use indexmap::IndexSet;
use secrecy::ExposeSecret;

use crate::failure::Failure;
use crate::placeholders::Resolver;
use crate::read::Encoded;
use crate::settings::Settings;
use crate::{TEXT, accept};

/// How a file becomes text.
pub(crate) struct Text<'a> {
    pub(crate) charset: Charset,
    pub(crate) resolve_placeholders: bool,
    /// Set if `{cipher}` values are to be decrypted.
    pub(crate) keys: Option<&'a Keys>,
}

pub(crate) fn binary(view: &mut View<'_>, path: &str, settings: &Settings) -> Result<Encoded, Failure> {
    let (_, bytes) = find(view, path, settings)?;
    Ok(tagged(Encoded::shared(HeaderValue::from_static(accept::BINARY), bytes)))
}

pub(crate) fn text(view: &mut View<'_>, path: &str, how: &Text<'_>, settings: &Settings) -> Result<Encoded, Failure> {
    let (name, bytes) = find(view, path, settings)?;
    let mut text = confluo_env::decode(&bytes, how.charset).map_err(|error| {
        Failure::broken(format!("{}; for its bytes, send `Accept: {}`", error.in_file(&name), accept::BINARY))
    })?;
    if how.resolve_placeholders {
        let layers = view.layers()?;
        let resolved = Resolver::new(&layers).resolve(&text);
        if let Cow::Owned(resolved) = resolved.map_err(|error| Failure::bad_request(format!("{name}: {error}")))? {
            text = resolved.into();
        }
    }
    let text = match how.keys {
        Some(keys) => decrypt(text.into_owned(), &name, keys)?,
        None => text.into_owned(),
    };
    Ok(tagged(Encoded::new(TEXT, text)))
}

/// Tries `file-PROFILE.ext` for each profile in request order, then `file.ext`.
fn find(view: &mut View<'_>, path: &str, settings: &Settings) -> Result<(String, Bytes), Failure> {
    let missing = || Failure::new(StatusCode::NOT_FOUND, "no such file");
    if path.contains("WEB-INF") || path.contains("META-INF") || path.split('/').any(|part| matches!(part, "" | ".")) {
        return Err(missing());
    }
    let dot = path.rfind('.').filter(|dot| !path[*dot..].contains('/'));
    let (stem, extension) = path.split_at(dot.unwrap_or(path.len()));
    let variants = view.coordinates().profile_list().chain(["default"]).map(|profile| match profile {
        "default" => path.to_owned(),
        _ => format!("{stem}-{profile}{extension}"),
    });
    view.file(&variants.collect::<Vec<_>>(), settings.reverse_location_order)?.ok_or_else(missing)
}

/// Replaces each value's cipher text where it stands, with no escaping, as upstream does.
fn decrypt(mut text: String, name: &str, keys: &Keys) -> Result<String, Failure> {
    let format = match name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        _ if !text.contains(MARKER) => return Ok(text),
        "json" | "yml" | "yaml" => Format::Yaml,
        "properties" => Format::Properties,
        _ => return Ok(text),
    };
    let parsed = confluo_env::parse(format, text.as_bytes(), Charset::default());
    let parsed = parsed.map_err(|error| Failure::broken(error.in_file(name)))?;
    let mut done = IndexSet::new();
    for (key, property) in parsed.documents().iter().flat_map(|document| document.iter()) {
        let Some(value) = property.value.as_str().map(str::trim_end) else { continue };
        if let Some(cipher_text) = value.strip_prefix(MARKER).filter(|_| done.insert(value)) {
            let failed = |error| Failure::broken(format!("{name}: the secret `{key}` cannot be decrypted: {error}"));
            text = text.replace(value, keys.decrypt(cipher_text).map_err(failed)?.expose_secret());
        }
    }
    Ok(text)
}

/// The tag follows what is sent, so it changes with a substituted value as well as with the file.
fn tagged(mut encoded: Encoded) -> Encoded {
    let mut hasher = DefaultHasher::new();
    encoded.body.hash(&mut hasher);
    encoded.etag = format!("\"{:016x}\"", hasher.finish()).try_into().ok();
    encoded
}
