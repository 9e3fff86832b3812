//! nginx serving static files: the cost of sending bytes that need no work at all.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::support::net::connect;
use crate::support::process::{Core, Process};
use crate::support::write;

/// Serves `home/files` from one process on the server's core, with no log and with open files cached.
pub(super) fn start(home: &Path, port: u16, sendfile: bool) -> Result<Process> {
    let sendfile = if sendfile { "on" } else { "off" };
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|user| format!("{user}_temp_path temp;"));
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{
            access_log off; etag off; server_tokens off; default_type application/json;
            sendfile {sendfile}; tcp_nopush {sendfile}; tcp_nodelay on; keepalive_requests 1000000000;
            open_file_cache max=10000 inactive=1h; open_file_cache_valid 1h;
            {}
            server {{ listen 127.0.0.1:{port}; root files; }}
        }}",
        temporary.join(" ")
    );
    write(&home.join("nginx.conf"), settings)?;
    let mut nginx = Command::new("nginx");
    nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home);
    let mut process = Process::spawn(&mut Core::Server.pin(&nginx))?;
    process.wait_for(|| connect(port))?;
    Ok(process)
}
