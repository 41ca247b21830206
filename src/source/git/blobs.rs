//! Reads blobs through one `git cat-file`. It serves a whole backfill, so git unpacks each chain of deltas once.

use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::source::tree::Blob;

pub struct BlobReader {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl BlobReader {
    pub fn start(mut cat_file: Command) -> io::Result<Self> {
        let mut process = cat_file
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let replies = BufReader::new(process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { process, replies })
    }

    /// After an error, a reply may be half read, so the reader must not be used again.
    pub fn read(&mut self, Blob { id, size }: &Blob) -> io::Result<Vec<u8>> {
        let requests = self
            .process
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        if header != format!("{id} blob {size}\n") {
            return Err(io::Error::other(format!(
                "it answered {:?}",
                header.trim_end()
            )));
        }
        // A newline follows the content.
        let mut bytes = vec![0; *size as usize + 1];
        self.replies.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        // It only reads, and may be stuck on a reply that nobody wants. Both fail only if it has ended.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
