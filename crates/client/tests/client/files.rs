//! Reloads that files cause.

use crate::{Home, eventually};

#[test]
fn edits_new_files_and_repairs_are_noticed() {
    let home = Home::with("a: 1");
    let config = home.watching().load().unwrap();
    let a = config.live::<u8>("a").unwrap();
    home.write("application.yml", "a: 2");
    eventually(|| *a.read() == 2);
    home.write("config/team/application.toml", "a = 3");
    eventually(|| *a.read() == 3);

    home.write("config/team/application.toml", "spring.config.import = 'file:extra.json'");
    eventually(|| config.status().rejected.is_some());
    assert_eq!(*a.read(), 3);
    home.write("extra.json", r#"{"a": 4}"#);
    eventually(|| *a.read() == 4);
    std::fs::remove_dir_all(home.0.path().join("config")).unwrap();
    eventually(|| *a.read() == 2);
}

#[cfg(unix)]
#[test]
fn a_kubernetes_volume_is_read_whole_after_its_link_is_swapped() {
    use std::os::unix::fs::symlink;

    let home = Home::with("spring.config.import: configtree:volume/");
    let volume = home.0.path().join("volume");
    let publish = |number: u8| {
        ["left", "right"].iter().for_each(|key| home.write(&format!("volume/..{number}/{key}"), &number.to_string()));
        symlink(format!("..{number}"), volume.join("..data_tmp")).unwrap();
        std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    };
    publish(1);
    ["left", "right"].iter().for_each(|key| symlink(format!("..data/{key}"), volume.join(key)).unwrap());
    let config = home.watching().load().unwrap();
    let [left, right] = ["left", "right"].map(|key| config.live::<u8>(key).unwrap());
    for number in 2..5 {
        publish(number);
        eventually(|| {
            let now = config.snapshot();
            assert_eq!(now[&left], now[&right]);
            now[&left] == number
        });
    }
}
