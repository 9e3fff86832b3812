//! libgit2's process-wide options, which it offers only through unsafe calls.

#![allow(unsafe_code)]

use std::ffi::{CString, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::opts;
use parking_lot::Mutex;

/// The most pack files that are open at once, over all repositories.
const MAX_OPEN_PACKS: usize = 128;

/// Call before any other use of libgit2.
pub(super) fn prepare() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // SAFETY: each call stores one integer that libgit2 only reads, and `Once` holds back every caller of ours.
        // None of them can fail.
        unsafe {
            // Trees are cached in a smaller form here.
            opts::enable_caching(false);
            // Objects are hashed when they are fetched, and zlib's checksum finds later damage.
            opts::strict_hash_verification(false);
            // The check guards against another user's hooks and commands, and none is ever run.
            let _ = opts::set_verify_owner_validation(false);
            let _ = opts::set_mwindow_file_limit(MAX_OPEN_PACKS);
        }
    });
}

/// Lets remotes stay silent for at least this long. There is one limit for all, so the longest asked for holds.
pub(super) fn allow_silence(seconds: u32) {
    static LONGEST: Mutex<c_int> = Mutex::new(0);
    let mut longest = LONGEST.lock();
    let millis = c_int::try_from(seconds.max(1).saturating_mul(1000)).unwrap_or(c_int::MAX);
    if millis > *longest {
        *longest = millis;
        // SAFETY: each call stores one integer, which libgit2 copies when it opens a connection. Writers hold the
        // lock, and neither call fails for a positive value.
        unsafe {
            let _ = opts::set_server_connect_timeout_in_milliseconds(millis);
            let _ = opts::set_server_timeout_in_milliseconds(millis);
        }
    }
}

/// The folder in which libgit2 looks for `.ssh/known_hosts`. The first caller's `proposed` one holds for all.
pub(super) fn ssh_home(proposed: &Path) -> io::Result<PathBuf> {
    static HOME: Mutex<Option<PathBuf>> = Mutex::new(None);
    let mut home = HOME.lock();
    if let Some(home) = &*home {
        return Ok(home.clone());
    }
    let path = CString::new(proposed.as_os_str().as_bytes())?;
    // SAFETY: the option takes one C string, which it copies. `git_libgit2_opts` replaces the old one without a lock,
    // so `GitBackend::new` gets here before it returns a source that could read it.
    if unsafe { libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_SET_HOMEDIR as c_int, path.as_ptr()) } < 0 {
        return Err(io::Error::other("libgit2 refused its home folder"));
    }
    Ok(home.insert(proposed.to_owned()).clone())
}
