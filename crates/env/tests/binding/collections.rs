//! Lists and maps.

use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};

use crate::{bind, load, try_load, unused};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Repo {
    #[serde(alias = "$value")]
    uri: String,
    search_paths: Vec<String>,
}

fn repo(uri: &str, paths: &[&str]) -> Repo {
    Repo { uri: uri.into(), search_paths: paths.iter().map(ToString::to_string).collect() }
}

fn pairs<V>(map: &IndexMap<String, V>) -> Vec<(&str, &V)> {
    map.iter().map(|(key, value)| (key.as_str(), value)).collect()
}

#[test]
fn a_list_comes_whole_from_the_strongest_source() {
    let yaml = "app: [a, b, c]";
    assert_eq!(bind::<Vec<String>>(yaml, &[]), ["a", "b", "c"]);
    assert_eq!(bind::<Vec<String>>(yaml, &["APP_1=y", "APP_0_=x"]), ["x", "y"]);
    assert_eq!(bind::<Vec<String>>(yaml, &["--app[0]=lost", "--app=x, y"]), ["x", "y"]);
    assert!(bind::<Vec<String>>(yaml, &["APP="]).is_empty());
    assert!(bind::<Vec<String>>("app: []", &[]).is_empty());
    assert!(bind::<Vec<Repo>>("", &[]).is_empty());
    assert_eq!(bind::<Vec<Repo>>("app: [{uri: a, search-paths: b}]", &["APP_0_URI=x"]), [repo("x", &[])]);
    assert_eq!(bind::<(u8, Vec<bool>)>("app: [1, [on]]", &[]), (1, vec![true]));
}

#[test]
fn an_item_can_be_bound_by_itself() {
    let environment = load("app: [{uri: a}, {uri: b}]", &["APP_1_SEARCH_PATHS_0=c"]);
    assert_eq!(environment.bind::<Repo>("app[1]").unwrap(), repo("b", &["c"]));
}

#[test]
fn a_map_of_structs_keeps_case_and_order_and_merges_sources() {
    let yaml = "app:\n  Zed: {uri: z}\n  team-a: {uri: a, searchPaths: [p]}\n  simple: s\n  team: {uri: t}";
    let environment = load(yaml, &["APP_NEW=n", "APP_TEAM_A_URI=strong", "APP_ZED_SEARCHPATHS=q,r"]);
    let expected = [repo("z", &["q", "r"]), repo("strong", &["p"]), repo("s", &[]), repo("t", &[]), repo("n", &[])];
    let expected: Vec<_> = ["Zed", "team-a", "simple", "team", "new"].into_iter().zip(&expected).collect();
    assert_eq!(pairs(&environment.bind("app").unwrap()), expected);
    assert!(unused(&environment).is_empty());
}

#[test]
fn a_map_of_single_values_takes_the_dotted_remainder() {
    let yaml = "app:\n  a: 1\n  a.B.c: 2\n  '[x/y]': 3\n  p/q: 4\n  Foo: 5\n  foo: 6\n  my-key.z: 7\n  other-key: 8";
    let map: IndexMap<String, u8> = bind(yaml, &["APP_MY_KEY_Z=70", "APP_NEW_KEY=9", "--app.otherKey=80"]);
    let (keys, values): (Vec<_>, Vec<u8>) = pairs(&map).into_iter().unzip();
    assert_eq!(keys, ["otherKey", "a", "a.B.c", "x/y", "pq", "Foo", "foo", "my-key.z", "new.key"]);
    assert_eq!(values, [80, 1, 2, 3, 4, 5, 6, 70, 9]);
}

#[test]
fn maps_nest_and_hold_lists() {
    let lists: IndexMap<String, Vec<u8>> = bind("app: {a.b: [1, 2], c: '3,4'}", &["APP_A_B_0=5"]);
    assert_eq!(pairs(&lists), [("a.b", &vec![5]), ("c", &vec![3, 4])]);
    let nested: IndexMap<u16, IndexMap<String, String>> = bind("app.404.b.c: d", &[]);
    assert_eq!(nested[&404]["b.c"], "d");
}

#[test]
fn ten_thousand_keys_take_a_fixed_number_of_passes() {
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    fn counted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
        VISITS.fetch_add(1, Ordering::Relaxed);
        Option::deserialize(deserializer)
    }
    #[derive(Deserialize)]
    struct Service {
        #[serde(default, deserialize_with = "counted")]
        port: Option<u32>,
        labels: IndexMap<String, String>,
    }
    let lines =
        (0..2500).map(|n| format!("app.s{n}.port={n}\napp.s{n}.labels.a.b=${{x{n}}}\nx{n}=v\napp.s{n}.port.x=\n"));
    let environment = try_load(&[("application.properties", &lines.collect::<String>())], &[]).unwrap();
    let services: IndexMap<String, Service> = environment.bind("app").unwrap();
    assert!((0..).zip(services.values()).all(|(n, service)| service.port == Some(n) && service.labels["a.b"] == "v"));
    assert_eq!((services.len(), VISITS.load(Ordering::Relaxed)), (2500, 2501));
}
