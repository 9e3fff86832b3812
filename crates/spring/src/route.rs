//! From a request's method and path to what it asks for.

use confluo_protocol::watch::{POLL_PATH, WATCH_PATH};
use confluo_sources::Coordinates;
use http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use crate::bus::BusCall;
use crate::cipher::Operation;
use crate::failure::Failure;
use crate::health::Probe;
use crate::merged::Syntax;
use crate::settings::Settings;

/// As long as Tomcat accepts.
const MAX_TARGET: usize = 8192;
/// Where `confluo compare` learns what there is to ask for.
pub const INVENTORY: &str = "/_confluo/v1/inventory";
/// How clients write a slash inside one segment.
const SLASH: &str = "(_)";

#[derive(Debug, PartialEq)]
pub(crate) enum Route {
    Read(Read),
    Cipher(Operation),
    Health(Probe),
    Inventory,
    Watch,
    Poll,
    Monitor,
    Bus(BusCall),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Read {
    pub(crate) at: Coordinates,
    pub(crate) form: Form,
    pub(crate) resolve_placeholders: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Environment,
    Merged(Syntax),
    File(String),
}

pub(crate) fn parse(method: &Method, uri: &Uri, settings: &Settings) -> Result<Route, Failure> {
    if uri.path_and_query().is_some_and(|target| target.as_str().len() > MAX_TARGET) {
        return Err(Failure::new(StatusCode::URI_TOO_LONG, format!("the limit is {MAX_TARGET} bytes")));
    }
    let path = uri.path().strip_prefix(&settings.context_path).ok_or_else(no_route)?;
    let route = match path.strip_prefix("/actuator/health").and_then(Probe::at) {
        Some(probe) => Route::Health(probe),
        None if path.strip_prefix(&settings.prefix) == Some(INVENTORY) => Route::Inventory,
        None if path.strip_prefix(&settings.prefix) == Some(WATCH_PATH) => Route::Watch,
        None if path.strip_prefix(&settings.prefix) == Some(POLL_PATH) => Route::Poll,
        None if path.strip_prefix(&settings.monitor.prefix) == Some("/monitor") && method == Method::POST => {
            Route::Monitor
        }
        None if let Some(call) = path.strip_prefix("/actuator/").and_then(BusCall::at) => Route::Bus(call),
        None => {
            let path = path.strip_prefix(&settings.prefix).and_then(|path| path.strip_prefix('/'));
            let segments = path.ok_or_else(no_route)?.split('/').map(decode).collect::<Result<Vec<_>, _>>()?;
            let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
            match cipher(method, &segments)? {
                Some(operation) => Route::Cipher(operation),
                None => Route::Read(read(&segments, uri.query().unwrap_or_default())?),
            }
        }
    };
    let posts = matches!(
        route,
        Route::Cipher(Operation::Encrypt | Operation::Decrypt)
            | Route::Poll
            | Route::Monitor
            | Route::Bus(BusCall::Send(..))
    );
    match (posts, method) {
        (true, &Method::POST) | (false, &Method::GET | &Method::HEAD) => Ok(route),
        _ => Err(Failure::method(if posts { "POST" } else { "GET, HEAD" })),
    }
}

fn no_route() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "no such route")
}

fn decode(segment: &str) -> Result<String, Failure> {
    let text = percent_decode_str(segment).decode_utf8().map_err(|_| Failure::bad_request("the path is not UTF-8"))?;
    if text.contains('/') {
        return Err(Failure::bad_request(format!("write a slash inside a name or label as {SLASH}")));
    }
    if text.is_empty() { Err(no_route()) } else { Ok(text.into_owned()) }
}

fn cipher(method: &Method, segments: &[&str]) -> Result<Option<Operation>, Failure> {
    let operation = match (segments, method == Method::POST) {
        (["encrypt", "status"], _) => Operation::Status,
        (["key"] | ["key", _, _], _) => Operation::PublicKey,
        (["encrypt"], _) | (["encrypt", _, _], true) => Operation::Encrypt,
        (["decrypt"], _) | (["decrypt", _, _], true) => Operation::Decrypt,
        _ => return Ok(None),
    };
    // They choose no key, but upstream refuses bad ones.
    if let [_, name, profiles] = segments {
        coordinates(name, profiles, None)?;
    }
    Ok(Some(operation))
}

fn read(segments: &[&str], query: &str) -> Result<Read, Failure> {
    let parameter =
        |name| form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value);
    let (at, form) = match *segments {
        [file] => merged(file, None)?,
        [label, file] if names_a_merged_view(file) => merged(file, Some(label))?,
        [name, profiles] => (coordinates(name, profiles, None)?, Form::Environment),
        [name, profiles, file] if parameter("useDefaultLabel").is_some() => {
            (coordinates(name, profiles, None)?, Form::File(file_path(file)?))
        }
        [name, profiles, label] => (coordinates(name, profiles, Some(label))?, Form::Environment),
        [name, profiles, label, ref path @ ..] => {
            (coordinates(name, profiles, Some(label))?, Form::File(file_path(&path.join("/"))?))
        }
        [] => return Err(no_route()),
    };
    let resolve = parameter("resolvePlaceholders").filter(|_| form != Form::Environment);
    let resolve_placeholders = match resolve.unwrap_or_default().to_ascii_lowercase().trim() {
        "" | "true" | "on" | "yes" | "1" => true,
        "false" | "off" | "no" | "0" => false,
        _ => return Err(Failure::bad_request("resolvePlaceholders must be true or false")),
    };
    Ok(Read { at, form, resolve_placeholders })
}

/// Whether the segment holds one of the extensions as a whole word, which keeps it from being a profile.
fn names_a_merged_view(segment: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    segment.match_indices('.').any(|(dot, _)| {
        let word = segment[dot + 1..].split(|c| !is_word(c)).next().unwrap_or_default();
        segment[..dot].ends_with(is_word) && Syntax::from_extension(word).is_some()
    })
}

fn merged(file: &str, label: Option<&str>) -> Result<(Coordinates, Form), Failure> {
    let (stem, extension) = file.rsplit_once('.').ok_or_else(no_route)?;
    let syntax = Syntax::from_extension(extension).ok_or_else(no_route)?;
    let (name, profiles) = stem.rsplit_once('-').ok_or_else(no_route)?;
    Ok((coordinates(name, profiles, label)?, Form::Merged(syntax)))
}

fn coordinates(name: &str, profiles: &str, label: Option<&str>) -> Result<Coordinates, Failure> {
    let at = Coordinates::new(name.replace(SLASH, "/"), profiles, label.map(|label| label.replace(SLASH, "/")));
    confluo_core::views::validate(&at)?;
    Ok(at)
}

fn file_path(path: &str) -> Result<String, Failure> {
    let path = path.replace(SLASH, "/");
    confluo_core::views::validate_path("file", &path)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::settings::HealthSettings;

    fn get(target: &str) -> Result<Route, Failure> {
        let settings = Settings {
            context_path: String::new(),
            prefix: String::new(),
            accept_empty: true,
            strip_document_from_yaml: true,
            reverse_location_order: false,
            decrypt_files: false,
            charset: Default::default(),
            health: HealthSettings::default(),
            health_details: false,
            monitor: Default::default(),
            cache_bytes: 0,
        };
        parse(&Method::GET, &target.parse().unwrap(), &settings)
    }

    fn shape(target: &str) -> String {
        match get(target) {
            Ok(Route::Read(Read { at, form, .. })) => {
                format!("{}|{}|{}|{form:?}", at.name, at.profiles, at.label.unwrap_or_default())
            }
            Ok(other) => format!("{other:?}"),
            Err(failure) => failure.reply("").status().as_u16().to_string(),
        }
    }

    #[test]
    fn paths_mean_what_they_mean_upstream() {
        for (target, wanted) in [
            ("/shop/dev,db", "shop|dev,db||Environment"),
            ("/shop/dev-json", "shop|dev-json||Environment"),
            ("/team(_)shop/dev/release(_)2.0", "team/shop|dev|release/2.0|Environment"),
            ("/a/b/c.yml", "a|b|c.yml|Environment"),
            ("/foo-dev-db.yml", "foo-dev|db||Merged(Yaml)"),
            ("/main/foo-dev.json", "foo|dev|main|Merged(Json)"),
            ("/main/foo.yml", "404"),
            ("/main/foo-dev.yml.bak", "404"),
            ("/a/b/c.yml?useDefaultLabel", "a|b||File(\"c.yml\")"),
            ("/a/b/dir/f?useDefaultLabel", "a|b|dir|File(\"f\")"),
            ("/a/b/main/x/y%20z", "a|b|main|File(\"x/y z\")"),
            ("/key/a/b", "Cipher(PublicKey)"),
            ("/encrypt/a/b", "encrypt|a|b|Environment"),
            ("/encrypt", "405"),
            ("/", "404"),
            ("/a-b.json?resolvePlaceholders=maybe", "400"),
        ] {
            assert_eq!(shape(target), wanted, "{target}");
        }
    }

    #[test]
    fn no_path_leaves_the_source() {
        for target in [
            "/a/b/main/../x",
            "/a/b/main/%2e%2e/x",
            "/a/b/main/%252e%252e/x",
            "/a/b/main/..(_)x",
            "/a/b/main/(_)etc(_)passwd",
            "/a/b/main/x%2Fy",
            "/a/b/main/x%5Cy",
            "/a/b/main/x%00",
            "/a,(_)etc/b",
            "/a/..",
            "/a/b/..(_)..",
            "/a/b/x%23",
        ] {
            assert_eq!(shape(target), "400", "{target}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_accepted_stays_inside(target in r"(/(a|\.|%2e|%25|2e|\(_\)|,|-|\.yml|%C3%A9){0,4}){1,5}") {
            if let Ok(Route::Read(Read { at, form, .. })) = get(&target) {
                let file = if let Form::File(path) = &form { Some(path.as_str()) } else { None };
                for part in at.names().chain(at.labels()).chain(file) {
                    prop_assert!(!part.contains("..") && !part.starts_with('/'), "{}", part);
                }
            }
        }
    }
}
