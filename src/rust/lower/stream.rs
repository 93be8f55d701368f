//! Hands our tokens to syn. The span of each holds its position, so nothing is lexed twice
//! and a node leads straight back to the file and macro that it came from.

use super::Lowerer;
use crate::rust::token::{Kind, Token, Tokens};
use proc_macro2::{Delimiter, Group, Ident, Literal, Punct, Spacing, Span, TokenStream, TokenTree};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use syn::parse::{Parse, Parser};

thread_local! {
    /// The spans of one long line of commas: the span at index `n` has column `n`.
    static NUMBERED: RefCell<Vec<Span>> = const { RefCell::new(Vec::new()) };
    /// By their shape, since syn is told no names and most signatures have the shape of another.
    static SIGNATURES: RefCell<FxHashMap<Vec<u8>, Rc<syn::Signature>>> = RefCell::default();
}

/// After this many shapes, all are forgotten.
const REMEMBERED_SIGNATURES: usize = 512;

pub fn position(span: Span) -> usize {
    span.start().column
}

impl Lowerer {
    pub(super) fn parse<T: Parse>(&mut self, range: Range<usize>) -> Option<T> {
        self.parse_with(T::parse, range).ok()
    }

    /// The signature that the first `count` tokens are.
    pub(super) fn signature(&mut self, count: usize) -> Result<Rc<syn::Signature>, usize> {
        let shape = shape(&self.tokens, count);
        if let Some(known) = SIGNATURES.with_borrow(|known| known.get(&shape).cloned()) {
            return Ok(known);
        }
        let signature = Rc::new(self.parse_with(syn::Signature::parse, 0..count)?);
        SIGNATURES.with_borrow_mut(|known| {
            if known.len() == REMEMBERED_SIGNATURES {
                known.clear();
            }
            known.insert(shape, signature.clone());
        });
        Ok(signature)
    }

    /// The error is the position where syn gave up.
    pub(super) fn parse_with<P: Parser>(&mut self, parser: P, range: Range<usize>) -> Result<P::Output, usize> {
        if range.start > range.end {
            return Err(range.end);
        }
        let stream = NUMBERED.with_borrow_mut(|spans| {
            if spans.len() < range.end {
                let line = ",".repeat(range.end.next_power_of_two().max(4096));
                *spans = line.parse::<TokenStream>().into_iter().flatten().map(|comma| comma.span()).collect();
            }
            stream(&self.tokens, range.clone(), spans)
        });
        parser.parse2(stream).map_err(|error| position(error.span()).clamp(range.start, range.end))
    }
}

fn stream(tokens: &Tokens, range: Range<usize>, spans: &[Span]) -> TokenStream {
    let mut trees = TokenStream::new();
    for at in tokens.level(range) {
        let span = spans[at];
        let mut tree: TokenTree = match tokens.list[at].kind {
            Kind::Ident | Kind::Pasted => {
                let word = tokens.text(at);
                // syn knows only the later editions, where `try` is reserved and a trait object needs `dyn`.
                let is_kept = is_keyword(word) && !(word == "try" && tokens.is(at + 1, b'!'));
                if matches!(word, "Fn" | "FnMut" | "FnOnce") && tokens.opens(at + 1, b'(') && starts_type(tokens, at) {
                    trees.extend([TokenTree::from(Ident::new("dyn", span))]);
                }
                Ident::new(if is_kept { word } else { "x" }, span).into()
            }
            Kind::Lifetime => {
                let mut quote = Punct::new('\'', Spacing::Joint);
                quote.set_span(span);
                trees.extend([TokenTree::from(quote)]);
                Ident::new("a", span).into()
            }
            Kind::Int | Kind::Float | Kind::Char => Literal::u8_unsuffixed(0).into(),
            Kind::Str => Literal::string("").into(),
            Kind::Punct(byte) => {
                let character = if b"!#$%&*+,-./:;<=>?@^|~".contains(&byte) { byte.into() } else { '~' };
                Punct::new(character, if tokens.list[at].is_joint() { Spacing::Joint } else { Spacing::Alone }).into()
            }
            Kind::Open(b'[') if !tokens.is(at.wrapping_sub(1), b'!') && is_table(tokens, tokens.inside(at)) => {
                Ident::new("_", span).into()
            }
            Kind::Open(opener) | Kind::Close(opener) => {
                let delimiter = match opener {
                    b'(' => Delimiter::Parenthesis,
                    b'[' => Delimiter::Bracket,
                    _ => Delimiter::Brace,
                };
                // A macro's arguments are read from our own tokens.
                let is_macro = at >= 2 && tokens.is(at - 1, b'!') && !is_keyword_before_operand(tokens.word(at - 2));
                Group::new(
                    delimiter,
                    if is_macro { TokenStream::new() } else { stream(tokens, tokens.inside(at), spans) },
                )
                .into()
            }
        };
        tree.set_span(span);
        trees.extend([tree]);
    }
    trees
}

/// Equal for tokens that syn is handed alike.
fn shape(tokens: &Tokens, count: usize) -> Vec<u8> {
    let mut shape = Vec::with_capacity(3 * count);
    for token in tokens.list.iter().take(count) {
        match token.kind {
            Kind::Ident | Kind::Pasted => {
                let word = Some(tokens.text_of(token)).filter(|word| is_keyword(word) || word.starts_with("Fn"));
                shape.extend(word.unwrap_or_default().bytes().chain([b' ']));
            }
            Kind::Lifetime => shape.push(b'\''),
            Kind::Int | Kind::Float | Kind::Char => shape.push(0),
            Kind::Str => shape.push(b'"'),
            Kind::Punct(byte) => shape.extend([1 + u8::from(token.is_joint()), byte]),
            Kind::Open(opener) => shape.push(opener),
            Kind::Close(_) => shape.push(b')'),
        }
    }
    shape
}

/// The only words that matter to syn, and `cfg`, which lowering looks for.
#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "_" | "abstract" | "as" | "async" | "auto" | "await" | "become" | "box" | "break" | "builtin" | "cfg" | "const"
            | "continue" | "crate" | "default" | "do" | "dyn" | "else" | "enum" | "extern" | "false" | "final" | "fn"
            | "for" | "gen" | "if" | "impl" | "in" | "let" | "loop" | "macro" | "match" | "mod" | "move" | "mut"
            | "override" | "priv" | "pub" | "raw" | "ref" | "return" | "safe" | "Self" | "self" | "static" | "struct"
            | "super" | "trait" | "true" | "try" | "type" | "typeof" | "union" | "unsafe" | "unsized" | "use"
            | "virtual" | "where" | "while" | "yield"
    )
}

/// A long list of numbers, which would cost a hundred times its size to parse.
pub fn is_table(tokens: &Tokens, range: Range<usize>) -> bool {
    const SHORTEST: usize = 4096;
    let is_data = |token: &Token| {
        matches!(token.kind, Kind::Int | Kind::Float | Kind::Punct(b',' | b'-') | Kind::Open(_) | Kind::Close(_))
    };
    range.len() > SHORTEST && tokens.list[range][..SHORTEST].iter().all(is_data)
}

/// Whether only a type can stand at `at`, and no bound.
fn starts_type(tokens: &Tokens, at: usize) -> bool {
    let before = at.wrapping_sub(1);
    tokens.is(before, b'<') || tokens.is(before, b'&') || tokens.word(before) == "mut"
}

fn is_keyword_before_operand(word: &str) -> bool {
    matches!(word, "" | "if" | "while" | "match" | "return" | "break" | "in" | "mut" | "else")
}
