//! Re-encrypting files in place.

use confluo_cipher::MARKER;
use serde_json::json;

use crate::{decrypt, jks, keys, passwords, settings};

fn old_value() -> String {
    passwords("old", &[]).encrypt("text").expect("a key")
}

/// Rotates a template in which `@` is an old value and `<@` and `@>` are its halves. New values come back as `@`.
fn rotate(name: &str, template: &str) -> Result<String, String> {
    let old = old_value();
    let file = template.replace("<@", &old[..30]).replace("@>", &old[30..]).replace('@', &old);
    let rotated = passwords("new", &["old"]).rotate(name, file.as_bytes()).map_err(|error| error.to_string())?;
    Ok(mask(&String::from_utf8(rotated.bytes).expect("UTF-8"), rotated.values))
}

fn mask(text: &str, expected: usize) -> String {
    let new = passwords("new", &[]);
    let values = text.split(MARKER).skip(1).filter_map(|rest| rest.get(..64));
    let values: Vec<_> = values.filter(|value| decrypt(&new, value).as_deref() == Ok("text")).collect();
    assert_eq!(values.len(), expected);
    values.into_iter().fold(text.to_owned(), |text, value| text.replace(value, "@"))
}

#[test]
fn nothing_but_the_values_changes() {
    for (name, template) in [
        (
            "a.yml",
            "\u{feff}# Use {cipher} here\r\na: '{cipher}@' # 密码\r\nb: [\"{cipher}@\", 'x {cipher}y']\r\nc: .nan",
        ),
        ("a.yaml", "a: &secret '{cipher}@'\nb: *secret\n---\nc: |\n  {cipher}@\nd: 010\n"),
        ("a.properties", "a = {cipher}@  \nb {cipher}@\nnext=1"),
        (
            "a.xml",
            "<!DOCTYPE properties SYSTEM \"http://java.sun.com/dtd/properties.dtd\">\n<properties><entry key=\"a\">{cipher}@</entry></properties>",
        ),
        ("a.json", r#"{"a": "{cipher}@", "b": "{cipher}@"}"#),
        ("README.md", "Write {cipher} before it, as in {cipher}abc."),
        ("broken.yml", "a: ["),
    ] {
        assert_eq!(rotate(name, template).unwrap(), template);
    }
}

#[test]
fn folded_and_prefixed_values_become_one_word() {
    for (name, template, expected) in [
        ("a.yml", "a: \"{cipher}<@\\\n   @>\"\nb: 1", "a: \"{cipher}@\"\nb: 1"),
        ("a.yml", "a: '{cipher}<@\n   @>'\nb: 1", "a: '{cipher}@'\nb: 1"),
        ("a.yml", "a: >-\n  {cipher}<@\n  @>\nb: 1", "a: >-\n  {cipher}@\nb: 1"),
        ("a.properties", "a={cipher}{key\\:x}<@\\\r\n   @>\r\nb=1", "a={cipher}@\r\nb=1"),
    ] {
        assert_eq!(rotate(name, template).unwrap(), expected);
    }
}

#[test]
fn escaped_base64_is_read() {
    let rsa = json!({ "key_store": jks("small", "another") });
    let old = keys(rsa.clone()).encrypt("text").unwrap();
    let both = confluo_cipher::Keys::load(&settings(json!({ "key": "new" })), &[settings(rsa)]).unwrap();
    for name in ["a.properties", "a.txt"] {
        let file = format!("a={{cipher}}{}\n", old.replace('/', "\\/").replace('A', "\\u0041"));
        let rotated = both.rotate(name, file.as_bytes()).unwrap();
        assert_eq!(mask(&String::from_utf8(rotated.bytes).unwrap(), 1), "a={cipher}@\n");
    }
}

#[test]
fn utf16_and_legacy_charsets_keep_their_bytes() {
    let keys = passwords("new", &["old"]);
    let text = format!("\u{feff}# 密码 🔑\r\na={{cipher}}{}\r\n", old_value());
    let file: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bytes = keys.rotate("a.properties", &file).unwrap().bytes;
    let units: Vec<u16> = bytes.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)).collect();
    assert_eq!(mask(&String::from_utf16(&units).unwrap(), 1), "\u{feff}# 密码 🔑\r\na={cipher}@\r\n");

    let error = keys.rotate("a.properties", &file[2..]).unwrap_err();
    assert!(error.to_string().contains("encoding is not known"), "{error}");

    let latin1 = [b"b=caf\xe9\na={cipher}", old_value().as_bytes()].concat();
    let rotated = keys.rotate("a.properties", &latin1).unwrap();
    assert!(rotated.values == 1 && rotated.bytes.starts_with(b"b=caf\xe9\na={cipher}"));
}

#[test]
fn cipher_text_in_a_comment_is_left_and_reported() {
    let file = format!("a: 1\n# a: '{{cipher}}{}'\n", old_value());
    let rotated = passwords("new", &["old"]).rotate("a.yml", file.as_bytes()).unwrap();
    assert_eq!((rotated.bytes, rotated.values, rotated.comments), (file.into_bytes(), 0, vec![2]));
}

#[test]
fn a_value_that_would_stay_behind_is_refused_with_its_line() {
    for (name, template, expected) in [
        ("a.yml", "a: '{cipher}@'\nb: '{cipher}<@'", "a.yml:2: b: cannot decrypt"),
        ("a.yml", "a: 1\nb: \"\\x7bcipher}@\"", "a.yml:2: b: cannot be rewritten"),
        ("a.yml", "a: 1\nb: {cipher}@", "a.yml:2: "),
        ("a.properties", "a=1\nb={cip\\\n  her}@", "a.properties:2: b: cannot be rewritten"),
        ("a.json", "{\n\"a\": \"{cipher}@00\"}", "a.json:2: cannot decrypt"),
    ] {
        let error = rotate(name, template).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
