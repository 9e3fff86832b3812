//! What all commands share: help, colour, completions and `login`. And the demo.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Home, Outcome, PASSWORD, assert_contains};

#[test]
fn every_command_has_examples_and_completes() {
    let home = Home::new();
    let run = |arguments: &[&str]| Outcome::of(&mut home.command(arguments)).ok();
    let help = run(&["--help"]);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|name| *name != "help").collect();
    assert!(commands.len() > 20, "{help}");
    for name in commands {
        let help = run(&[name, "--help"]);
        assert_contains(help.split_once("Example").unwrap_or_else(|| panic!("{help}")).1, &format!("confluo {name}"));
    }
    let ask = "COMP_WORDS=(confluo rollout pro); COMP_CWORD=2; _confluo confluo pro rollout; echo $COMPREPLY";
    home.write("complete.sh", run(&["completions", "bash"]) + ask);
    assert_eq!(Outcome::of(Command::new("bash").arg(home.path("complete.sh"))).ok(), "promote\n");
}

#[test]
fn colour_needs_a_terminal_or_an_order_and_yields_to_no_color() {
    let home = Home::new();
    let server = home.serve(&[]);
    let is_coloured = |variables: &[&str]| {
        let run = |arguments| Outcome::of(server.command(arguments).envs(variables.iter().map(|name| (name, "1"))));
        [run(&["user", "list"]).out, run(&["get", "absent"]).error].map(|text| text.contains('\u{1b}'))
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured),
        [[false; 2], [true; 2], [false; 2]]
    );
}

#[test]
fn a_login_is_kept_privately_for_its_server_alone_until_the_logout() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let (server, other) = (home.serve(&[]), elsewhere.serve(&[]));
    let run = |arguments: &[&str], input: &str| {
        let input = std::fs::File::open(home.write("input", input).path("input")).unwrap();
        Outcome::of(home.command(arguments).env("HOME", home.path("")).stdin(input))
    };
    let [here, there] = [&server, &other].map(|it| format!("--server=http://127.0.0.1:{}", it.admin_port));
    assert_contains(&run(&["status", &here], "").error, "confluo login");
    assert_eq!(run(&["login", &here], "wrong\n").code, 4);
    run(&["login", &here, "--grant=read"], PASSWORD).ok();
    let file = home.path(".config/confluo/credentials.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!std::fs::read_to_string(file).unwrap().contains(PASSWORD));
    assert_eq!([run(&["status"], "").code, run(&["user", "list"], "").code], [0, 4]);
    assert_contains(&run(&["status", &there], "").error, "are required");

    let token = server.cli(&["token", "create", "script"]).ok();
    run(&["login", "--with-token"], &token).ok();
    assert_eq!(run(&["token", "list"], "").ok().lines().count(), 2, "the first login's token is revoked");
    run(&["logout"], "").ok();
    assert_eq!(run(&["status", &here], "").code, 4);
    Outcome::of(home.command(&["status", &here]).env("CONFLUO_TOKEN", token)).ok();
}

#[test]
fn the_demo_stops_a_bad_change_twice_and_leaves_nothing_behind() {
    let home = Home::new();
    let mut demo = home.command(&["demo", "--pause=0", "--exit", "--admin-port=0"]);
    let story = Outcome::of(demo.env("TMPDIR", home.path(""))).ok();
    for part in ["lacks the change", "Held back: config/catalog.yml:1", "no worker is left to take a request"] {
        assert_contains(&story, part);
    }
    let workers = story.lines().rev().take(3).map(|line| line.split_whitespace().nth(1).unwrap());
    assert_eq!(workers.collect::<Vec<_>>(), ["12"; 3], "{story}");
    assert_eq!(std::fs::read_dir(home.path("")).unwrap().count(), 0);
}
