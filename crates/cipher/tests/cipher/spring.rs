//! Values that Spring's own classes encrypted.

use serde_json::{Value, json};

use crate::{decrypt, fixture, jks, keys};

const TEXTS: [&str; 3] = ["", "sixteen bytes!!!", "密码 é a+b=c=="];
const PEM: &str = include_str!("../fixtures/key.pem");

fn case(name: &str) -> Value {
    let main = jks("main", "changeme");
    let pkcs12 = |file| json!({ "location": fixture(file), "password": "letmein", "type": "jks" });
    match name {
        "password" => json!({ "key": "pässword", "rsa": { "strong": true } }),
        "password-salt" => json!({ "key": "pässword", "salt": "0123ABCD" }),
        "pem" => json!({ "key": PEM, "rsa": { "algorithm": "OAEP" } }),
        "jks" => json!({ "key_store": main, "key": "outranked" }),
        "jks-oaep" => json!({ "key_store": main, "rsa": { "algorithm": "OAEP", "salt": "not hex" } }),
        "jks-strong" => json!({ "key_store": main, "rsa": { "algorithm": "OAEP", "salt": "cafe", "strong": true } }),
        "jks-small" => json!({ "key_store": jks("Small", "another") }),
        "pkcs12" => json!({ "key_store": pkcs12("keys.p12"), "rsa": { "strong": true } }),
        "pkcs12-legacy" => json!({ "key_store": pkcs12("legacy.p12") }),
        _ => panic!("no case {name}"),
    }
}

#[test]
fn every_format_reads_what_spring_wrote() {
    let lines: Vec<_> = include_str!("../fixtures/spring.tsv").lines().collect();
    assert_eq!(lines.len(), 9);
    for line in lines {
        let mut fields = line.split('\t');
        let name = fields.next().unwrap();
        let keys = keys(case(name));
        for text in TEXTS {
            let (theirs, ours) = (fields.next().unwrap(), keys.encrypt(text).unwrap());
            assert_eq!(decrypt(&keys, theirs).as_deref(), Ok(text), "{name}");
            assert_eq!(decrypt(&keys, &ours).as_deref(), Ok(text), "{name}");
            assert_eq!(ours.len(), theirs.len(), "{name}");
        }
        assert_eq!(keys.public_key().as_deref(), fields.next(), "{name}");
    }
}

#[test]
fn a_pem_key_survives_the_loss_of_its_line_breaks() {
    let expected = keys(json!({ "key": PEM })).public_key();
    for line_break in ["", " ", "\r\n    "] {
        assert_eq!(keys(json!({ "key": PEM.replace('\n', line_break) })).public_key(), expected);
    }
}
