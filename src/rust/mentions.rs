//! What a body calls, builds and assigns, read off its tokens.

use super::token::{Kind, Tokens};
use crate::model::Mention;
use std::ops::Range;

/// Methods that change a field through which they are called.
const MUTATORS: [&str; 8] = ["push", "insert", "extend", "replace", "set", "take", "get_or_init", "store"];

/// `owner` is what `Self` means here. `invoked` is told of each macro.
pub fn collect(
    tokens: &Tokens,
    range: Range<usize>,
    owner: &str,
    found: &mut Vec<Mention>,
    mut invoked: impl FnMut(usize),
) {
    let named = |at: usize| match tokens.word(at) {
        "Self" => owner,
        word => word,
    };
    for at in range.start.max(1)..range.end {
        match tokens.list[at].kind {
            Kind::Ident | Kind::Pasted => {}
            Kind::Punct(b'<') if tokens.starts(at, "<<<") => {
                found.push(Mention::chevrons());
                continue;
            }
            _ => continue,
        }
        let is_member = tokens.is(at - 1, b'.');
        let is_called = tokens.opens(at + 1, b'(') || tokens.starts(at + 1, "::<");
        if is_member {
            if is_called {
                found.push(Mention::method(tokens.word(at)));
            } else if is_stored(tokens, at) {
                found.push(Mention::store(tokens.word(at)));
            }
        } else if tokens.is(at + 1, b'!') && tokens.is_group(at + 2) {
            found.push(Mention::call(tokens.word(at)));
            invoked(at);
        } else if is_called || tokens.opens(at + 1, b'{') {
            let name = named(at);
            if name.starts_with(|first: char| first.is_ascii_uppercase()) {
                found.push(Mention::record(name));
            } else if is_called {
                found.push(Mention::call(name));
                if at >= 3 && tokens.starts(at - 2, "::") {
                    found.push(Mention::associated(named(qualifier(tokens, at - 3)), name));
                }
            }
        }
    }
}

/// The name of the path segment that ends at `last`, before its generic arguments.
fn qualifier(tokens: &Tokens, last: usize) -> usize {
    if !tokens.is(last, b'>') {
        return last;
    }
    let turbofish = (last.saturating_sub(32)..last).rev().find(|&at| tokens.starts(at, "::<"));
    turbofish.map_or(last, |at| at.saturating_sub(1))
}

fn is_stored(tokens: &Tokens, field: usize) -> bool {
    let next = if tokens.opens(field + 1, b'[') { tokens.after(field + 1) } else { field + 1 };
    match tokens.kind(next) {
        Some(Kind::Punct(b'=')) => {
            !tokens.list[next].joint || !(tokens.is(next + 1, b'=') || tokens.is(next + 1, b'>'))
        }
        Some(Kind::Punct(b'+' | b'-' | b'*' | b'/' | b'%' | b'|' | b'&' | b'^')) => {
            tokens.list[next].joint && tokens.is(next + 1, b'=')
        }
        Some(Kind::Punct(b'.')) => MUTATORS.contains(&tokens.word(next + 1)),
        _ => field >= 3 && tokens.word(field - 3) == "mut",
    }
}
