//! A small Git server on loopback that speaks `git://` and smart HTTP, and can be told to fail.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use git2::Buf;

use super::*;

/// The `Authorization` header of `user` with the password `s3cret`.
const LOGIN: &str = "Basic dXNlcjpzM2NyZXQ=";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mood {
    Up,
    /// Closes every connection.
    Down,
    /// Accepts, and never answers that connection.
    Hung,
    /// Answers once the mood changes.
    Paused,
    /// Sends half of each pack.
    Cut,
}

pub(super) struct Server {
    pub(super) port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    root: PathBuf,
    mood: Mutex<Mood>,
    contacts: AtomicUsize,
}

impl Server {
    pub(super) fn start(world: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared { root: world.path(""), mood: Mutex::new(Mood::Up), contacts: 0.into() });
        let weak = Arc::downgrade(&shared);
        std::thread::spawn(move || {
            while let (Ok((stream, _)), Some(shared)) = (listener.accept(), weak.upgrade()) {
                std::thread::spawn(move || shared.serve(stream));
            }
        });
        Self { port, shared }
    }

    pub(super) fn uri(&self, path: &str) -> String {
        format!("git://127.0.0.1:{}/{path}", self.port)
    }

    pub(super) fn set(&self, mood: Mood) {
        *self.shared.mood.lock().unwrap() = mood;
    }

    pub(super) fn contacts(&self) -> usize {
        self.shared.contacts.load(Ordering::SeqCst)
    }
}

impl Shared {
    fn mood(&self) -> Mood {
        *self.mood.lock().unwrap()
    }

    fn serve(&self, mut output: TcpStream) -> io::Result<()> {
        let mood = self.mood();
        self.contacts.fetch_add(1, Ordering::SeqCst);
        output.set_nodelay(true)?;
        let mut input = BufReader::new(output.try_clone()?);
        match mood {
            Mood::Down => return Ok(()),
            Mood::Hung => return io::copy(&mut input, &mut io::sink()).map(drop),
            _ => {}
        }
        while self.mood() == Mood::Paused {
            std::thread::sleep(Duration::from_millis(1));
        }
        if !input.fill_buf()?.starts_with(b"0") {
            return self.serve_http(&mut input, &mut output);
        }
        let request = read_packet(&mut input)?;
        let Some(repository) = self.open(request.split([' ', '\0']).nth(1).unwrap()) else {
            return output.write_all(packet("ERR no such repository").as_bytes());
        };
        output.write_all(advertise(&repository).as_bytes())?;
        self.upload(&repository, &mut input, &mut output)
    }

    fn serve_http(&self, input: &mut impl BufRead, output: &mut impl Write) -> io::Result<()> {
        loop {
            let head: Vec<_> = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let mut request = vec![0; header("Content-Length: ").map_or(0, |length| length.parse().unwrap())];
            input.read_exact(&mut request)?;
            let mut body = Vec::new();
            let (status, kind) = match self.open(target.split('/').nth(1).unwrap()) {
                _ if header("Authorization: ") != Some(LOGIN) => {
                    ("401 No\r\nWWW-Authenticate: Basic realm=\"git\"", "")
                }
                None => ("404 No", ""),
                Some(repository) if request.is_empty() => {
                    write!(body, "{}0000{}", packet("# service=git-upload-pack\n"), advertise(&repository))?;
                    ("200 OK", "advertisement")
                }
                Some(repository) => {
                    // A round of negotiation ends before `done`.
                    let _ = self.upload(&repository, &mut &request[..], &mut body);
                    ("200 OK", "result")
                }
            };
            let kind = format!("Content-Type: application/x-git-upload-pack-{kind}");
            let head = format!("HTTP/1.1 {status}\r\n{kind}\r\nContent-Length: {}\r\n\r\n", body.len());
            output.write_all(&[head.as_bytes(), &body].concat())?;
        }
    }

    fn open(&self, path: &str) -> Option<Repository> {
        Repository::open_bare(self.root.join(Path::new(path.trim_start_matches('/')))).ok()
    }

    fn upload(&self, repository: &Repository, input: &mut impl Read, output: &mut impl Write) -> io::Result<()> {
        let (mut builder, mut walk) = (repository.packbuilder().unwrap(), repository.revwalk().unwrap());
        let mut has_haves = false;
        loop {
            let line = read_packet(input)?;
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["want", id, ..] => {
                    builder.insert_object(id.parse().unwrap(), None).unwrap();
                    walk.push(id.parse().unwrap()).unwrap();
                }
                ["have", id] => has_haves |= walk.hide(id.parse().unwrap()).is_ok(),
                ["done"] => break,
                _ if has_haves => output.write_all(packet("NAK\n").as_bytes())?,
                _ => {}
            }
        }
        let mut pack = Buf::new();
        builder.insert_walk(&mut walk).unwrap();
        builder.write_buf(&mut pack).unwrap();
        let length = if self.mood() == Mood::Cut { pack.len() / 2 } else { pack.len() };
        output.write_all(&[packet("NAK\n").as_bytes(), &pack[..length]].concat())
    }
}

fn advertise(repository: &Repository) -> String {
    let mut capabilities = "\0ofs-delta";
    let mut lines = String::new();
    for reference in repository.references().unwrap().map(Result::unwrap) {
        let (id, name) = (reference.target().unwrap(), reference.name().unwrap());
        lines += &packet(&format!("{id} {name}{}\n", std::mem::take(&mut capabilities)));
    }
    lines + "0000"
}

fn packet(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}

fn read_packet(input: &mut impl Read) -> io::Result<String> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut text = vec![0; usize::from_str_radix(str::from_utf8(&length).unwrap(), 16).unwrap().saturating_sub(4)];
    input.read_exact(&mut text)?;
    Ok(String::from_utf8(text).unwrap())
}
