//! What becomes of any scheme's values while it is down.

use std::sync::Arc;

use confluo_client::{Charset, Config, Error, Format, Loaded, Request, Scheme, SchemeError, parse};
use parking_lot::Mutex;

use crate::{Home, eventually};

#[derive(Clone)]
struct Switch(Arc<Mutex<Result<&'static str, SchemeError>>>);

impl Switch {
    fn new(yaml: &'static str) -> Self {
        Self(Arc::new(Mutex::new(Ok(yaml))))
    }

    fn set(&self, yaml: Option<&'static str>) {
        *self.0.lock() = yaml.ok_or(SchemeError::Unavailable("down".into()));
    }

    fn start(&self, home: &Home) -> Result<Config, Error> {
        home.watching().scheme(self.clone()).load()
    }
}

impl Scheme for Switch {
    fn name(&self) -> &str {
        "switch"
    }

    fn load(&self, _: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
        let file = parse(Format::Yaml, self.0.lock().clone()?.as_bytes(), Charset::default());
        Ok(vec![Loaded::new("remote", file.map_err(SchemeError::invalid)?)])
    }
}

#[test]
fn an_optional_source_that_goes_down_keeps_its_values_and_is_tried_again() {
    let (home, switch) = (Home::with("spring.config.import: 'optional:switch:'\na: 0\nb: 0"), Switch::new(""));
    switch.set(None);
    let config = switch.start(&home).unwrap();
    let [a, b] = ["a", "b"].map(|key| config.live::<u8>(key).unwrap());
    assert_eq!((*a.read(), config.status().outages), (0, vec!["switch: down".to_owned()]));
    switch.set(Some("a: 1"));
    eventually(|| *a.read() == 1);

    switch.set(None);
    assert_eq!(config.reload().unwrap_err().to_string(), "switch: down");
    home.write("application.yml", "spring.config.import: 'optional:switch:'\na: 0\nb: 5");
    eventually(|| *b.read() == 5);
    assert_eq!(*a.read(), 1);
    switch.set(Some("a: 2"));
    eventually(|| *a.read() == 2 && config.status().outages.is_empty());
}

#[test]
fn the_copy_on_disk_is_private_and_holds_only_what_was_good() {
    let home = Home::with("spring.config.import: 'switch:'\nconfluo.client.last-good: state/copy.json");
    let switch = Switch::new("");
    let start = || switch.start(&home)?.live::<f64>("a");
    switch.set(None);
    assert!(start().is_err());
    switch.set(Some("a: 1.10"));
    start().unwrap();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&home.0.path().join("state/copy.json").metadata().unwrap()),
        0o100_600
    );

    switch.set(Some("a: broken"));
    assert!(start().is_err());
    switch.set(None);
    let config = switch.start(&home).unwrap();
    assert_eq!(
        config.explain("a").map(|it| (it.winner.text.clone(), it.to_string())).unwrap(),
        ("1.10".into(), "a (remote:1:4)".into())
    );

    *switch.0.lock() = Err(SchemeError::invalid("wrong password"));
    assert_eq!(start().unwrap_err().to_string(), "switch: wrong password");
    switch.set(None);
    home.write("state/copy.json", "{");
    assert_eq!(start().unwrap_err().to_string(), "switch: down");
}
