//! Git commands that answer one request after another. Each serves a whole backfill, so a commit starts no process.
//!
//! After an error a reply may be half read, so the server must not be asked again.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::model::layout::FileKind;
use crate::source::interface::SourceFile;

struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Server {
    fn start(mut command: Command) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn()?;
        let replies = BufReader::new(process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { process, replies })
    }

    fn ask(&mut self, lines: &str) -> io::Result<()> {
        let requests = self
            .process
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(lines.as_bytes())
    }

    fn read_up_to(&mut self, end: u8) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.replies.read_until(end, &mut bytes)?;
        bytes
            .pop_if(|last| *last == end)
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(bytes)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It only reads, and may be stuck on a reply that nobody wants. Both fail only if it has ended.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// `git cat-file --batch`.
pub struct Blobs(Server);

impl Blobs {
    pub fn start(cat_file: Command) -> io::Result<Self> {
        Server::start(cat_file).map(Self)
    }

    pub fn read(&mut self, id: &str, path: &str, kind: FileKind) -> io::Result<SourceFile> {
        self.0.ask(&format!("{id}\n"))?;
        let header = String::from_utf8_lossy(&self.0.read_up_to(b'\n')?).into_owned();
        let size = header
            .strip_prefix(&format!("{id} blob "))
            .and_then(|size| size.parse().ok());
        let size: u64 = size.ok_or_else(|| io::Error::other(format!("it answered {header:?}")))?;
        let file = if size > kind.limit() {
            io::copy(&mut (&mut self.0.replies).take(size), &mut io::sink())?;
            SourceFile::too_large(path.into(), kind, size)
        } else {
            let mut bytes = vec![0; size as usize];
            self.0.replies.read_exact(&mut bytes)?;
            SourceFile::new(path.into(), kind, bytes)
        };
        self.0.read_up_to(b'\n')?;
        Ok(file)
    }
}

/// A path that differs between two commits.
pub struct Change {
    pub path: Vec<u8>,
    /// Whether it is a plain file, or absent, on both sides.
    pub is_plain: bool,
    /// `None` if it was removed.
    pub blob: Option<String>,
}

/// `git diff-tree --stdin -r -z --no-commit-id`.
pub struct Diffs(Server);

impl Diffs {
    pub fn start(diff_tree: Command) -> io::Result<Self> {
        Server::start(diff_tree).map(Self)
    }

    pub fn between(&mut self, from: &str, to: &str) -> io::Result<Vec<Change>> {
        // Git repeats a line that names no commit, which marks the end of its reply.
        self.0.ask(&format!("{to} {from}\n.\n"))?;
        let mut changes = Vec::new();
        while self.0.replies.fill_buf()?.starts_with(b":") {
            let facts = String::from_utf8_lossy(&self.0.read_up_to(0)?[1..]).into_owned();
            let [old_mode, new_mode, _, blob, status] = Vec::from_iter(facts.split(' '))[..] else {
                return Err(io::Error::other(format!("it answered {facts:?}")));
            };
            changes.push(Change {
                path: self.0.read_up_to(0)?,
                is_plain: [old_mode, new_mode]
                    .iter()
                    .all(|mode| matches!(*mode, "000000" | "100644" | "100755")),
                blob: (status != "D").then(|| blob.into()),
            });
        }
        match &self.0.read_up_to(b'\n')?[..] {
            b"." => Ok(changes),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
