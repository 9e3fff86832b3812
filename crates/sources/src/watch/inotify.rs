//! One inotify descriptor for the whole process, read by whichever request comes next.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Change, Interest, Listener};

/// File systems that only this kernel writes to, by their magic numbers.
const LOCAL_FILE_SYSTEMS: [u32; 11] = [
    0x0000_ef53, // ext2, ext3, ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xf2f5_2010, // F2FS
    0xca45_1a4e, // bcachefs
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0x794c_7630, // overlayfs
    0x7371_7368, // SquashFS
    0xe0f5_e1e2, // EROFS
];

static HUB: LazyLock<Option<Hub>> = LazyLock::new(|| {
    let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
        .inspect_err(|error| tracing::info!(%error, "no inotify, so requests will look for changes"));
    Some(Hub { descriptor: descriptor.ok()?, draining: AtomicBool::new(false), table: Mutex::default() })
});

struct Hub {
    descriptor: OwnedFd,
    /// Events have left the kernel's queue and may not have reached their listeners.
    draining: AtomicBool,
    /// By watch descriptor. Listeners are called with this locked.
    table: Mutex<HashMap<i32, Vec<Subscription>>>,
}

struct Subscription {
    owner: u64,
    interest: Interest,
    listener: Arc<dyn Listener>,
}

/// Tells the listeners of every change that finished before this call.
pub(crate) fn deliver() {
    let Some(hub) = &*HUB else { return };
    // In this order: whoever emptied the queue before we looked has either finished or still has the flag up.
    if rustix::io::ioctl_fionread(&hub.descriptor) != Ok(0) || hub.draining.load(Ordering::SeqCst) {
        hub.drain();
    }
}

impl Hub {
    #[cold]
    fn drain(&self) {
        let mut table = self.table.lock();
        self.draining.store(true, Ordering::SeqCst);
        // Only what is queued now, so that a busy writer cannot keep a request here.
        let mut left = rustix::io::ioctl_fionread(&self.descriptor).unwrap_or(u64::MAX);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.descriptor, &mut buffer);
        while left > 0 || !reader.is_buffer_empty() {
            match reader.next() {
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    // An event takes at least its header of 16 bytes and its name.
                    left = left.saturating_sub(16 + name.map_or(0, |name| name.len() as u64));
                    table.get(&event.wd()).into_iter().flatten().for_each(|each| each.tell(name, event.events()));
                    if event.events().contains(ReadFlags::IGNORED) {
                        table.remove(&event.wd());
                    }
                }
                Err(Errno::AGAIN) => break,
                Err(Errno::INTR) => {}
                lost => {
                    table.values().flatten().for_each(|each| each.listener.reset(true));
                    if lost.is_err() {
                        break;
                    }
                }
            }
        }
        self.draining.store(false, Ordering::SeqCst);
    }
}

impl Subscription {
    fn tell(&self, name: Option<&OsStr>, flags: ReadFlags) {
        let change = match flags {
            _ if flags.contains(ReadFlags::ISDIR) => Change::Folder,
            ReadFlags::CREATE => Change::Created,
            ReadFlags::MODIFY => Change::Written,
            ReadFlags::ATTRIB => Change::Attributes,
            _ => Change::Settled,
        };
        match (&self.interest, name) {
            _ if flags.contains(ReadFlags::UNMOUNT) => self.listener.reset(false),
            (Interest::Step(step), Some(name)) if step == name => self.listener.reset(false),
            // The watches beneath a folder that moved would report under its old name.
            (Interest::Entries(_), Some(_)) if flags.contains(ReadFlags::ISDIR | ReadFlags::MOVED_FROM) => {
                self.listener.reset(false);
            }
            (Interest::Entries(folder), Some(name)) => self.listener.changed(&folder.join(name), change),
            (Interest::File(path), None) => self.listener.changed(path, change),
            _ => {}
        }
    }
}

/// One listener's share of the hub, given up when dropped.
pub(super) struct Subscriptions {
    hub: &'static Hub,
    owner: u64,
    listener: Arc<dyn Listener>,
    watches: HashSet<i32>,
}

impl Subscriptions {
    pub(super) fn new(listener: Arc<dyn Listener>) -> Option<Self> {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        let owner = OWNERS.fetch_add(1, Ordering::Relaxed);
        Some(Self { hub: HUB.as_ref()?, owner, listener, watches: HashSet::new() })
    }

    pub(super) fn add(&mut self, path: &Path, interest: Interest) -> io::Result<()> {
        if !LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(path)?.f_type as u32)) {
            return Err(io::Error::other("other machines may write to this file system"));
        }
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::EXCL_UNLINK;
        let flags = match interest {
            Interest::Step(_) => names,
            Interest::Entries(_) => names | writes,
            Interest::File(_) => writes,
        };
        // Locked first, so that no event is read before its subscription is known.
        let mut table = self.hub.table.lock();
        let watch = inotify::add_watch(&self.hub.descriptor, path, flags | WatchFlags::ATTRIB | WatchFlags::MASK_ADD)?;
        let subscriptions = table.entry(watch).or_default();
        if !subscriptions.iter().any(|each| each.owner == self.owner && each.interest == interest) {
            subscriptions.push(Subscription { owner: self.owner, interest, listener: self.listener.clone() });
        }
        // The kernel ends the watches of removed folders by itself.
        if self.watches.len() > 2 * table.len() {
            self.watches.retain(|watch| table.contains_key(watch));
        }
        self.watches.insert(watch);
        Ok(())
    }
}

impl Drop for Subscriptions {
    fn drop(&mut self) {
        let mut table = self.hub.table.lock();
        for &watch in &self.watches {
            let Entry::Occupied(mut subscriptions) = table.entry(watch) else { continue };
            subscriptions.get_mut().retain(|each| each.owner != self.owner);
            if subscriptions.get().is_empty() {
                subscriptions.remove();
                // Fails only if the kernel has ended it already.
                let _ = inotify::remove_watch(&self.hub.descriptor, watch);
            }
        }
    }
}
