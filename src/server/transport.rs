//! Reads messages from stdin. The reader of lsp-server gives up at the first bad one; this one finds the next.

use lsp_server::Message;
use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver};

const LENGTH_HEADER: &str = "content-length:";
/// Room for a file at the size limit with every character escaped.
const MOST_BYTES: u64 = 128 << 20;

pub enum Incoming {
    Message(Message),
    Garbled(String),
}

/// The channel closes when stdin does.
pub fn listen() -> Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Some(body) = next_body(&mut stdin) {
            let parsed = serde_json::from_str(&String::from_utf8_lossy(&body));

            if sender.send(parsed.map_or_else(|error| Incoming::Garbled(error.to_string()), Incoming::Message)).is_err()
            {
                break;
            }
        }
    });
    receiver
}

fn next_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let mut bytes = Vec::new();
        input.take(MOST_BYTES).read_until(b'\n', &mut bytes).ok().filter(|read| *read > 0)?;
        let line = String::from_utf8_lossy(&bytes).to_ascii_lowercase();
        // What is left of a message whose length was wrong comes before the header, on the same line.
        if let Some((_, value)) = line.rsplit_once(LENGTH_HEADER) {
            length = value.trim().parse().ok().filter(|length| *length <= MOST_BYTES);
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            bytes.clear();
            input.take(length).read_to_end(&mut bytes).ok()?;
            return Some(bytes);
        }
    }
}
