//! Tests of the cipher formats, key stores and rotation.

mod keys;
mod rotate;
mod spring;

use confluo_cipher::{Error, Keys, Settings};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

const JKS_PASSWORD: &str = "störe-密码";

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn settings(json: Value) -> Settings {
    serde_json::from_value(json).expect("valid settings")
}

fn jks(alias: &str, secret: &str) -> Value {
    json!({ "location": format!("file:{}", fixture("keys.jks")), "password": JKS_PASSWORD, "alias": alias, "secret": secret })
}

fn keys(json: Value) -> Keys {
    Keys::load(&settings(json), &[]).expect("usable keys")
}

fn passwords(current: &str, previous: &[&str]) -> Keys {
    let previous: Vec<_> = previous.iter().map(|key| Settings::symmetric(key)).collect();
    Keys::load(&Settings::symmetric(current), &previous).expect("usable keys")
}

fn decrypt(keys: &Keys, text: &str) -> Result<String, Error> {
    keys.decrypt(text).map(|plain| plain.expose_secret().into())
}
