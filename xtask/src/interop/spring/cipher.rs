//! What either server encrypts, the other decrypts, with every kind of key.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reqwest::header::CONTENT_TYPE;
use tempfile::TempDir;

use super::pair::Pair;
use super::scenario::every_form;
use crate::interop::{Checks, same};
use crate::support::net::{Ask, Reply, get, post};
use crate::support::process::output;
use crate::support::spring::{property, setting};
use crate::support::write;

const TEXT: &str = "text/plain";
const FORM: &str = "application/x-www-form-urlencoded";
const TEXT_WITH_CHARSET: &str = "text/plain;charset=UTF-8";
const STORE_PASSWORD: &str = "store-pass";

const INTACT: &[&str] = &["plain", "a+b", "a b", "in=side", "a%20b%2B", "%C3%A9", "x!*~/:@", "é"];
const DAMAGED: &[&str] = &["ends=", "ends==", "ab+c/d=="];
const DAMAGED_IN_A_FORM: &[&str] = &["a&b", "a&b=c"];

struct Keys {
    name: &'static str,
    settings: Vec<String>,
    /// The prefixes that choose a key; the empty one is the default key.
    prefixes: &'static [&'static str],
}

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    let home = TempDir::new()?;
    for (number, Keys { name, mut settings, prefixes }) in keys(home.path())?.into_iter().enumerate() {
        let files = home.path().join(number.to_string());
        write(&files.join("application.yml"), "shared: 1")?;
        settings.push("--spring.profiles.active=native".to_owned());
        settings.push(setting("native.search-locations", format!("file:{}/", files.display())));
        let pair = Pair::start(&checks.binary, &settings)?;
        for (direction, from, to) in
            [("Spring to Confluo", pair.spring, pair.confluo), ("Confluo to Spring", pair.confluo, pair.spring)]
        {
            checks.check(&format!("{name}: {direction}"), || round_trips(from, to, prefixes));
        }
        checks.check(&format!("{name}: secrets in files"), || secrets_in_files(&pair, &files, prefixes));
        checks.check(&format!("{name}: public key, status and refusals"), || other_routes(&pair));
        checks.check(&format!("{name}: form posts"), || form_posts(&pair));
    }
    Ok(())
}

fn keys(home: &Path) -> Result<Vec<Keys>> {
    let pem = output(Command::new("openssl").args(["genrsa", "-traditional", "2048"]))?;
    let jks = key_store(home, "JKS", &[("current", "key-pass"), ("old", "other-pass")])?;
    let pkcs12 = key_store(home, "PKCS12", &[("current", STORE_PASSWORD), ("old", STORE_PASSWORD)])?;
    let keys = |name, store: &[String], more: &[&str], prefixes| Keys {
        name,
        settings: store.iter().cloned().chain(more.iter().map(|setting| format!("--encrypt.{setting}"))).collect(),
        prefixes,
    };
    Ok(vec![
        keys("symmetric", &[], &["key=pass phrase", "salt=c0ffee"], &["", "{key:ignored}"]),
        keys("PEM", &[], &[&format!("key={pem}")], &[""]),
        keys(
            "JKS, strong",
            &jks,
            &["key-store.secret=key-pass", "rsa.strong=true"],
            &["", "{key:old}{secret:other-pass}"],
        ),
        keys(
            "PKCS#12, OAEP",
            &pkcs12,
            &["key-store.type=PKCS12", "rsa.algorithm=OAEP", "rsa.salt=not-hex"],
            &["", "{key:old}"],
        ),
    ])
}

/// Makes a store with `keytool`, and gives the settings that open it.
fn key_store(home: &Path, kind: &str, entries: &[(&str, &str)]) -> Result<Vec<String>> {
    let file = home.join(kind);
    for (alias, password) in entries {
        let mut keytool = Command::new("keytool");
        keytool.args([
            "-J-XX:TieredStopAtLevel=1",
            "-genkeypair",
            "-keyalg",
            "RSA",
            "-keysize",
            "2048",
            "-dname",
            "CN=interop",
        ]);
        keytool.args(["-storetype", kind, "-storepass", STORE_PASSWORD, "-alias", alias, "-keypass", password]);
        output(keytool.arg("-keystore").arg(&file))?;
    }
    let settings =
        [&format!("location=file:{}", file.display()), &format!("password={STORE_PASSWORD}"), "alias=current"];
    Ok(settings.map(|setting| format!("--encrypt.key-store.{setting}")).into())
}

fn send(port: u16, route: &str, media_type: &str, body: &str) -> Result<Reply> {
    post(port, route).header(CONTENT_TYPE, media_type).body(body.to_owned()).ask()
}

fn convert(port: u16, route: &str, body: &str) -> Result<String> {
    Ok(send(port, route, TEXT, body)?.ok().with_context(|| format!("{route} of {body:.60}"))?.text())
}

fn round_trips(from: u16, to: u16, prefixes: &[&str]) -> Result<()> {
    for prefix in prefixes {
        for secret in
            ["x", "exactly 16 bytes", "a+b c=d&e%20=", "pässwörd 密码 😀", "two\nlines\n", &"long ".repeat(1000)]
        {
            let cipher = convert(from, "/encrypt", &format!("{prefix}{secret}"))?;
            same(convert(to, "/decrypt", &cipher)?, secret)?;
        }
    }
    let cipher = convert(from, "/encrypt/shop/dev", "{plain}{json:1}")?;
    same(convert(to, "/decrypt/shop/dev", &cipher)?, convert(from, "/decrypt/shop/dev", &cipher)?)
}

fn secrets_in_files(pair: &Pair, files: &Path, prefixes: &[&str]) -> Result<()> {
    let (mut yaml, mut properties) = (String::new(), String::new());
    for (number, prefix) in prefixes.iter().enumerate() {
        let encrypt = |port| convert(port, "/encrypt", &format!("{prefix}sécret"));
        yaml += &format!("theirs{number}: '{{cipher}}{}'\nplain{number}: 1\n", encrypt(pair.spring)?);
        properties += &format!("ours{number}={{cipher}}{}\nlink{number}=${{theirs0}}\n", encrypt(pair.confluo)?);
    }
    write(&files.join("bank.yml"), yaml)?;
    write(&files.join("bank-dev.properties"), properties)?;
    pair.agree_on(&every_form("", "bank/dev")?)?;
    same(property(&get(pair.confluo, "/bank/dev").ask()?.json()?, "theirs0"), "sécret")
}

fn other_routes(pair: &Pair) -> Result<()> {
    // Of a refusal, clients read the status and the word in its `status` field.
    let gist = |reply: Reply| (reply.status, reply.json().map_or(reply.text(), |body| body["status"].to_string()));
    for route in ["/key", "/key/shop/dev", "/encrypt/status"] {
        same(gist(get(pair.confluo, route).ask()?), gist(get(pair.spring, route).ask()?)).context(route)?;
    }
    for body in
        ["not cipher text", "00112233445566778899aabbccddeeff00", "{key:absent}00112233445566778899aabbccddeeff00"]
    {
        let ask = |port| send(port, "/decrypt", TEXT, body).map(gist);
        same(ask(pair.confluo)?, ask(pair.spring)?).context(body)?;
    }
    // With a symmetric key, Spring fails with 500 on text that is shorter than an IV.
    same(gist(send(pair.confluo, "/decrypt", TEXT, "AAAA")?), (400, r#""INVALID""#.to_owned()))
}

/// Both servers decode a form alike. What Spring damages on top of that, Confluo encrypts as it was sent.
fn form_posts(pair: &Pair) -> Result<()> {
    for media_type in [FORM, TEXT_WITH_CHARSET, "application/json"] {
        let stored =
            |port, body| convert(pair.spring, "/decrypt", &send(port, "/encrypt", media_type, body)?.ok()?.text());
        let (mut kept, mut damaged) = (INTACT.to_vec(), DAMAGED.to_vec());
        if media_type == FORM { &mut damaged } else { &mut kept }.extend(DAMAGED_IN_A_FORM);
        for body in kept {
            let context = || format!("`{body}` as {media_type}");
            same(stored(pair.confluo, body)?, stored(pair.spring, body)?).with_context(context)?;
        }
        for body in damaged {
            ensure!(stored(pair.spring, body)? != body, "Spring no longer damages `{body}` as {media_type}");
            same(stored(pair.confluo, body)?, body).context(media_type)?;
        }
        // Base64 ends in no, one and two `=` over these lengths.
        for length in [1, 17, 33] {
            let cipher = convert(pair.spring, "/encrypt", &"s".repeat(length))?;
            // Spring's own route fails on some of these.
            let plain = send(pair.confluo, "/decrypt", media_type, &cipher)?.ok()?.text();
            same(plain, "s".repeat(length)).with_context(|| format!("`{cipher}` as {media_type}"))?;
        }
    }
    Ok(())
}
