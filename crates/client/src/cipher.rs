//! `{cipher}` values that reach the application still encrypted.

use confluo_env::{BindError, Environment};

/// Opens them with the keys of `encrypt.*`. Cipher text is never handed on as if it were the value.
#[cfg(feature = "cipher")]
pub(crate) fn decrypt(environment: &mut Environment) -> Result<(), BindError> {
    use confluo_cipher::{Keys, MARKER};
    use secrecy::ExposeSecret;

    let load = |environment: &Environment| -> Result<Keys, Box<dyn std::error::Error>> {
        let previous: Vec<_> = environment.bind("confluo.encrypt.previous")?;
        Ok(Keys::load(&environment.bind("encrypt")?, &previous)?)
    };
    let mut keys = None;
    environment.open_values(MARKER, |environment, text| {
        let keys = keys.get_or_insert_with(|| load(environment)).as_ref().map_err(ToString::to_string)?;
        keys.decrypt(text).map(|plain| plain.expose_secret().to_owned()).map_err(|error| error.to_string())
    })
}

#[cfg(not(feature = "cipher"))]
pub(crate) fn decrypt(environment: &mut Environment) -> Result<(), BindError> {
    environment.open_values("{cipher}", |_, _| Err("it is encrypted: turn on the feature `cipher` of confluo-client"))
}
