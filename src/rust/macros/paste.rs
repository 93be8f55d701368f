//! The `paste!` macro, with which projects make the names of kernels and imports.

use crate::rust::lexer::link;
use crate::rust::token::{Kind, Token, Tokens};

/// Pasting more than this is taken as runaway growth, and the name is cut.
const LONGEST_NAME: usize = 1024;

/// `input` with each `[< a b >]` made one identifier, whose text goes into `names`.
pub fn paste(input: &[Token], names: &mut Tokens) -> Vec<Token> {
    let (mut output, mut rest) = (Vec::with_capacity(input.len()), input);
    while let Some(first) = rest.first() {
        let group = rest.get(..=first.link as usize).filter(|_| first.kind == Kind::Open(b'['));
        match group {
            Some([_, open, parts @ .., close, last])
                if open.kind == Kind::Punct(b'<') && close.kind == Kind::Punct(b'>') =>
            {
                let name = joined(parts, names).into();
                output.push(names.made_word(name, first.span.to(last.span)));
                rest = &rest[first.link as usize + 1..];
            }
            _ => {
                output.push(*first);
                rest = &rest[1..];
            }
        }
    }
    link(&mut output);
    output
}

fn joined(parts: &[Token], names: &Tokens) -> String {
    let (mut name, mut last, mut is_modifier) = (String::new(), 0, false);
    for part in parts {
        let text = names.text_of(part);
        match part.kind {
            Kind::Punct(_) | Kind::Open(_) | Kind::Close(_) => {}
            _ if name.len() + text.len() > LONGEST_NAME => break,
            _ if is_modifier => {
                let written = name.split_off(last);
                name.push_str(&modified(&written, text));
            }
            _ => {
                last = name.len();
                name.push_str(text.trim_start_matches("r#").trim_matches('"'));
            }
        }
        is_modifier = part.kind == Kind::Punct(b':');
    }
    name
}

fn modified(text: &str, modifier: &str) -> String {
    match modifier {
        "upper" => text.to_uppercase(),
        "lower" => text.to_lowercase(),
        "snake" => {
            let befores = std::iter::once('_').chain(text.chars());
            let parted = befores.zip(text.chars()).flat_map(|(before, letter)| {
                (letter.is_uppercase() && before != '_').then_some('_').into_iter().chain(letter.to_lowercase())
            });
            parted.collect()
        }
        "camel" => {
            let words = text.split('_').filter_map(|word| word.split_at_checked(1));
            let is_shouted = !text.contains(char::is_lowercase);
            let rest_of = |rest: &str| if is_shouted { rest.to_lowercase() } else { rest.to_owned() };
            words.map(|(first, rest)| first.to_uppercase() + &rest_of(rest)).collect()
        }
        _ => text.to_owned(),
    }
}
