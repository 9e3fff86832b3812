//! The commands that manage a server.

mod configs;
mod import;
mod manners;
mod users;

use std::fs::File;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;

use crate::support::{Home, Outcome, PASSWORD, Server};

/// Somebody on the server's own machine, who signs in by the password file.
pub(crate) struct Operator<'a> {
    home: &'a Home,
    server: Server<'a>,
}

impl<'a> Operator<'a> {
    pub(crate) fn new(home: &'a Home, arguments: &[&str]) -> Self {
        let server = home.serve(arguments);
        home.write("confluo-data/admin-password", format!("{PASSWORD}\n"));
        Self { home, server }
    }

    /// The exit code, and all that was printed.
    fn run(&self, arguments: &[&str], variables: &[(&str, &str)], input: &str) -> (i32, String) {
        let input = File::open(self.home.write("input", input).path("input")).unwrap();
        let mut command = self.server.command(arguments);
        let outcome = Outcome::of(command.env_remove("CONFLUO_PASSWORD").envs(variables.iter().copied()).stdin(input));
        (outcome.code, outcome.out + &outcome.error)
    }

    fn as_user(&self, name: &str, password: &str, line: &str) -> (i32, String) {
        self.run(&words(line), &[("CONFLUO_USER", name), ("CONFLUO_PASSWORD", password)], "")
    }

    #[track_caller]
    fn exits(&self, expected: i32, line: &str) -> String {
        let (code, printed) = self.run(&words(line), &[], "");
        assert_eq!(code, expected, "{line}: {printed}");
        printed
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.exits(0, line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Writes a file and stores it. Gives the revision.
    #[track_caller]
    pub(crate) fn put(&self, name: &str, content: &str, options: &str) -> u64 {
        self.home.write(name, content);
        self.json(&format!("put {name} {options}"))["revision"].as_u64().unwrap()
    }

    /// Gives the generated password.
    pub(crate) fn add_user(&self, name: &str, grant: &str) -> String {
        let user: Value =
            serde_json::from_str(&self.server.cli(&["user", "add", name, "--grant", grant, "--json"]).ok()).unwrap();
        user["password"].as_str().unwrap().to_owned()
    }

    /// A request to the admin port, with no credentials.
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.server.anonymous(method, self.server.admin_port, &format!("/{path}"))
    }

    pub(crate) fn as_admin(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, path).basic_auth("admin", Some(PASSWORD))
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}
