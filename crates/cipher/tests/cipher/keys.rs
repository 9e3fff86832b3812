//! Prefixes, several keys at once, and what is refused.

use confluo_cipher::{Error, KeyStore, Keys, Settings, StoreError};
use openssl::pkey::PKey;
use openssl::x509::X509;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::{JKS_PASSWORD, decrypt, fixture, jks, keys, passwords, settings};

/// Found by search: the empty text under `old`, and fifteen other characters under `new`.
const AMBIGUOUS: &str = "09df63a6bf96f66584bed6fb3c68b1931762ac56855aaadd2b266053730317db";

#[test]
fn without_a_key_nothing_is_encrypted_or_decrypted() {
    for keys in [Keys::default(), keys(json!({})), keys(json!({ "key": " " }))] {
        assert!(!keys.has_key());
        assert_eq!(keys.encrypt("x"), Err(Error::NoKey));
        assert_eq!(decrypt(&keys, AMBIGUOUS), Err(Error::NoKey));
    }
}

#[test]
fn old_values_stay_readable_and_new_ones_use_the_current_key() {
    let current = settings(json!({ "key_store": jks("small", "another") }));
    let both = Keys::load(&current, &[Settings::symmetric("old")]).unwrap();
    assert_eq!(decrypt(&both, &passwords("old", &[]).encrypt("a").unwrap()).unwrap(), "a");
    assert_eq!(decrypt(&Keys::load(&current, &[]).unwrap(), &both.encrypt("b").unwrap()).unwrap(), "b");
    assert_eq!(both.files(), [std::fs::canonicalize(fixture("keys.jks")).unwrap()]);
}

#[test]
fn a_value_that_two_keys_open_differently_is_a_failure() {
    assert_eq!(decrypt(&passwords("old", &["old"]), AMBIGUOUS).unwrap(), "");
    assert_eq!(decrypt(&passwords("new", &[]), AMBIGUOUS).unwrap().len(), 15);
    assert_eq!(decrypt(&passwords("new", &["old"]), AMBIGUOUS), Err(Error::Undecryptable));
    assert_eq!(decrypt(&passwords("old", &["new"]), AMBIGUOUS), Err(Error::Undecryptable));
}

#[test]
fn good_padding_around_invalid_utf8_is_a_failure() {
    // The IV's first byte flips the top bit of the text's first byte, and leaves the padding alone.
    let keys = passwords("key", &[]);
    let mut sealed = hex::decode(keys.encrypt("text").unwrap()).unwrap();
    sealed[0] ^= 0x80;
    assert_eq!(decrypt(&keys, &hex::encode(sealed)), Err(Error::Undecryptable));
}

#[test]
fn every_truncation_fails_alike() {
    let rsa = |strong| keys(json!({ "key_store": jks("small", "another"), "rsa": { "strong": strong } }));
    for keys in [passwords("key", &[]), rsa(false), rsa(true)] {
        let whole = keys.encrypt("text").unwrap();
        for length in 0..whole.len() {
            assert_eq!(decrypt(&keys, &whole[..length]), Err(Error::Undecryptable), "{length}");
        }
        assert_eq!(decrypt(&keys, &format!("{} \r\n{} ", &whole[..9], &whole[9..])).unwrap(), "text");
    }
}

#[test]
fn prefixes_select_a_key_of_the_store() {
    let store = keys(json!({ "key_store": jks("main", "changeme") }));
    let value = store.encrypt("{name:app}{key:small}{secret:another}text").unwrap();
    let body = value.strip_prefix("{key:small}{secret:another}").unwrap();
    assert_eq!(decrypt(&store, &value).unwrap(), "text");
    assert_eq!(decrypt(&keys(json!({ "key_store": jks("small", "another") })), body).unwrap(), "text");
    assert_eq!(decrypt(&store, body), Err(Error::Undecryptable));
    for prefixes in ["{key:small}", "{key:none}", "{secret:wrong}", "{key:curve}{secret:letmein}", "{key:trusted}"] {
        assert_eq!(decrypt(&store, &format!("{prefixes}{body}")), Err(Error::UnknownKey));
        assert_eq!(store.encrypt(&format!("{prefixes}text")), Err(Error::UnknownKey));
    }
}

#[test]
fn text_that_looks_like_a_prefix_is_encrypted_whole() {
    let keys = passwords("key", &[]);
    for (input, kept, plain) in [
        ("{key:a}{plain}{b:c}d", "{key:a}", "{b:c}d"),
        ("{plain}{plain}", "", "{plain}"),
        (r#"{"password":"x"}"#, "", r#"{"password":"x"}"#),
        ("a{plain}b", "", "a{plain}b"),
        ("{noop}x", "", "{noop}x"),
    ] {
        let value = keys.encrypt(input).unwrap();
        assert_eq!(confluo_cipher::split_prefixes(&value).0, kept);
        assert_eq!(decrypt(&keys, &value).unwrap(), plain);
    }
}

#[test]
fn a_bad_key_stops_the_start_with_its_cause() {
    let store = |file, password| json!({ "key_store": { "location": fixture(file), "password": password } });
    for (json, expected) in [
        (json!({ "key": "hunter2", "salt": "salty" }), "encrypt.salt: must be"),
        (json!({ "key": "ssh-rsa hunter2" }), "encrypt.key: this is a public key"),
        (json!({ "key": "-----BEGIN RSA PRIVATE KEY-----hunter2" }), "encrypt.key: not a readable RSA"),
        (json!({ "key_store": { "location": "x.jks" } }), "encrypt.key-store.password: not set"),
        (json!({ "key_store": { "location": "classpath:/x.jks", "password": "" } }), "x.jks is not in the working"),
        (json!({ "key_store": jks("main", "hunter2") }), "the key's own password is wrong"),
        (json!({ "key_store": jks("curve", "letmein") }), "not an RSA key"),
        (store("missing.jks", "hunter2"), "cannot read"),
        (store("key.pem", "hunter2"), "not a readable JKS or PKCS#12"),
        (store("keys.jks", "hunter2"), "the password is wrong"),
        (store("legacy.p12", "hunter2"), "the password is wrong"),
        (store("keys.jks", JKS_PASSWORD), "the alias must name one of"),
    ] {
        let error = Keys::load(&settings(json), &[]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
    let error = Keys::load(&Settings::default(), &[Settings::symmetric("a"), Settings::default()]).unwrap_err();
    assert!(error.to_string().starts_with("confluo.encrypt.previous[1].key: not set"), "{error}");
}

#[test]
fn debug_output_holds_no_secret() {
    let current = settings(json!({ "key_store": jks("main", "changeme"), "key": "hunter2" }));
    let shown = format!("{current:?} {:?}", Keys::load(&current, &[Settings::symmetric("hunter2")]).unwrap());
    assert!(["hunter2", "changeme", JKS_PASSWORD].iter().all(|secret| !shown.contains(secret)));
}

#[test]
fn a_store_gives_any_key_with_its_certificate() {
    for (file, password, alias) in [("keys.jks", JKS_PASSWORD, Some("curve")), ("legacy.p12", "letmein", None)] {
        let store = KeyStore::open(&format!("file://{}", fixture(file)), password).unwrap();
        let identity = store.identity(alias, Some("letmein")).unwrap();
        let key = PKey::private_key_from_pkcs8(identity.key.expose_secret()).unwrap();
        assert!(X509::from_der(&identity.chain[0]).unwrap().public_key().unwrap().public_eq(&key));
        assert!(matches!(store.identity(alias, Some("wrong")), Err(StoreError::KeyPassword)));
    }
}

#[test]
fn a_damaged_store_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (name, password) in [("keys.jks", JKS_PASSWORD), ("legacy.p12", "letmein")] {
        let whole = std::fs::read(fixture(name)).unwrap();
        for length in (0..whole.len()).step_by(23) {
            std::fs::write(&file, &whole[..length]).unwrap();
            assert!(KeyStore::open(file.path().to_str().unwrap(), password).is_err());
        }
    }
}
