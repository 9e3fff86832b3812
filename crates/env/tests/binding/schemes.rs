//! Schemes, bootstrap mode, compiled-in resources and sources that the program adds.

use std::sync::Arc;

use confluo_env::{
    Charset, Environment, Format, Inputs, Loaded, Rank, Request, Resources, Scheme, SchemeError, Source, parse,
};

/// A server with a plain file, and a file for each profile.
struct Server(&'static str);

impl Scheme for Server {
    fn name(&self) -> &str {
        "server"
    }

    fn load(&self, request: &Request<'_>) -> Result<Vec<Loaded>, SchemeError> {
        match request.location {
            "down" => return Err(SchemeError::Unavailable("no answer".into())),
            "locked" => return Err(SchemeError::invalid("wrong password")),
            _ => {}
        }
        let file = |name: &str, text: &str| Loaded {
            version: Some("7".into()),
            ..Loaded::new(name, parse(Format::Yaml, text.as_bytes(), Charset::default()).unwrap())
        };
        let profiles = request.profiles.unwrap_or_default().iter().rev().filter(|name| *name != "default");
        let own = profiles.map(|name| Loaded { for_profile: true, ..file(&format!("remote-{name}"), "who: profile") });
        Ok(own.chain([file("remote", self.0)]).collect())
    }

    fn is_bootstrapped(&self, _: &Environment) -> bool {
        true
    }
}

fn inputs(files: &[(&str, &'static str)], served: &'static str, arguments: &[&str]) -> Inputs {
    let mut resources = Resources::default();
    files.iter().for_each(|(path, text)| resources.insert(path, text.as_bytes()));
    let arguments = arguments.iter().map(ToString::to_string).collect();
    Inputs { resources, arguments, schemes: vec![Arc::new(Server(served))], ..Inputs::default() }
}

fn order(inputs: &Inputs) -> String {
    let explanation = Environment::load(inputs).unwrap().explain("who").unwrap();
    let all = std::iter::once(explanation.winner).chain(explanation.losers);
    all.map(|it| it.origin.source.replace("classpath:/", "")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_server_chooses_profiles_and_ranks_as_in_boot() {
    let files = [
        ("application.yml", "who: 1\nspring.config.import: ['server:', later.yml]"),
        ("application-prod.yml", "who: 1"),
        ("later.yml", "who: 1"),
        ("private.yml", "who: 1"),
    ];
    let inputs =
        inputs(&files, "who: 1\nspring.profiles.active: prod\nspring.config.import: classpath:private.yml", &[]);
    assert_eq!(order(&inputs), "remote-prod application-prod.yml later.yml remote application.yml");
    let explanation = Environment::load(&inputs).unwrap().explain("who").unwrap().to_string();
    assert!(explanation.starts_with("who (remote-prod:1:6, version 7)\n  overrides who (classpath:/application-prod"));
}

#[test]
fn optional_covers_an_outage_but_not_a_refusal() {
    let load = |import: &str| Environment::load(&inputs(&[], "", &[&format!("--spring.config.import={import}")]));
    assert!(load("optional:server:down").is_ok());
    assert_eq!(load("server:down").unwrap_err().to_string(), "server: no answer");
    assert_eq!(load("optional:server:locked").unwrap_err().to_string(), "server: wrong password");
}

#[test]
fn in_bootstrap_mode_the_server_decides_its_own_rank() {
    let files = [("application.yml", "who: 1"), ("bootstrap.yml", "who: 1"), ("application-eu.yml", "who: 1")];
    for (served, wanted) in [
        ("who: 1", "remote command line application.yml bootstrap.yml"),
        ("who: 1\nspring.cloud.config.override-none: true", "command line application.yml bootstrap.yml remote"),
        (
            "who: 1\nspring.cloud.config: {override-none: true, allow-override: false}",
            "remote command line application.yml bootstrap.yml",
        ),
        (
            "who: 1\nspring.cloud.config.override-system-properties: false",
            "command line remote application.yml bootstrap.yml",
        ),
        ("spring.profiles.active: eu", "remote-eu command line application-eu.yml application.yml bootstrap.yml"),
    ] {
        let arguments =
            ["--spring.cloud.bootstrap.enabled=true", "--who=1", "--spring.cloud.config.override-none=true"];
        assert_eq!(order(&inputs(&files, served, &arguments)), wanted, "{served}");
    }
}

#[test]
fn sources_are_added_at_any_rank_and_defaults_choose_files() {
    let mut inputs = inputs(&[("shop.yml", "who: 1"), ("shop-qa.yml", "who: 1")], "", &["--who="]);
    inputs.defaults =
        [("spring.config.name", "shop"), ("spring.profiles.active", "qa")].map(|(a, b)| (a.into(), b.into())).into();
    inputs.sources = [
        (Rank::Last, "last"),
        (Rank::Before("classpath:/shop.yml".into()), "before"),
        (Rank::After(Source::ARGUMENTS.into()), "after"),
    ]
    .map(|(rank, name)| (rank, Source::new(name, [("WHO", name)])))
    .into();
    assert_eq!(order(&inputs), "command line after shop-qa.yml before shop.yml last");

    let mut environment = Environment::load(&inputs).unwrap();
    assert_eq!(environment.get("who").unwrap().as_deref(), Some(""));
    assert_eq!((environment.accepts("qa | uat"), environment.accepts("!qa")), (Ok(true), Ok(false)));
    environment.add(&Rank::First, Source::new("first", [("who", "${a:b}")])).unwrap();
    assert_eq!(environment.get("who").unwrap().as_deref(), Some("b"));
    let error = environment.add(&Rank::After("nothing".into()), Source::new("x", [("a", "b")])).unwrap_err();
    assert!(error.to_string().contains("no source `nothing`"));
    assert_eq!(environment.require(["who", "x.y", "z"]).unwrap_err().to_string(), "x.y: not set\nz: not set");
}

#[test]
fn resources_are_found_by_pattern() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["sql/V1.sql", "sql/pay/V2.sql", "sql/notes.txt", "V3.sql"];
    std::fs::create_dir_all(directory.path().join("sql/pay")).unwrap();
    paths.iter().for_each(|path| std::fs::write(directory.path().join(path), path).unwrap());
    let inputs = Inputs { directory: directory.path().into(), ..inputs(&paths.map(|path| (path, path)), "", &[]) };
    let environment = Environment::load(&inputs).unwrap();
    for kind in ["classpath:", "file:"] {
        for (pattern, wanted) in [("sql/**/V?.sql", &paths[..2]), ("*.sql", &paths[3..]), ("none/*", &[])] {
            let found = environment.resources(&format!("{kind}{pattern}")).unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|it| str::from_utf8(&it.bytes).unwrap())), wanted);
        }
    }
}
