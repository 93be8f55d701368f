//! Makes half-typed code parse, so that the rest of it can be audited.

use super::token::{Kind, Token, Tokens};
use crate::model::{SourceFile, Span};
use std::ops::Range;
use tree_sitter::{Node, Parser};

/// Adds the closers that indentation implies and drops stray ones. Also returns the first repair.
pub fn balance(file: &SourceFile, tokens: Vec<Token>) -> (Vec<Token>, Option<Span>) {
    let mut repairs = Repairs::default();
    let (mut line, mut indent) = (0, 0);
    for token in tokens {
        let token_line = file.line(token.span.start);
        let starts_line = std::mem::replace(&mut line, token_line) != token_line;
        if starts_line {
            indent = token.span.start - file.line_starts()[line as usize - 1];
            if token.kind == Kind::Close(b'{') {
                repairs.close_while(|opener, its_indent| opener != b'{' || its_indent > indent);
            } else if indent_ends_block(file.slice(token.span)) {
                repairs.close_while(|_, its_indent| its_indent >= indent && token.span.start > 0 && indent <= 4);
            }
        }
        match token.kind {
            Kind::Open(opener) => repairs.open.push((opener, indent, token.span)),
            Kind::Punct(b';') => repairs.close_while(|opener, _| opener == b'('),
            Kind::Close(opener) => {
                repairs.close_while(|other, _| opener == b'{' && other != b'{');
                let is_stray =
                    |&(other, its_indent, _): &(u8, u32, Span)| other != opener || starts_line && its_indent < indent;
                if repairs.open.last().is_none_or(is_stray) {
                    repairs.first.get_or_insert(token.span);
                    continue;
                }
                repairs.open.pop();
            }
            _ => {}
        }
        repairs.tokens.push(token);
    }
    repairs.close_while(|_, _| true);
    (repairs.tokens, repairs.first)
}

fn indent_ends_block(first_word: &str) -> bool {
    matches!(first_word, "fn" | "pub" | "impl" | "struct" | "enum" | "mod" | "trait" | "extern")
}

#[derive(Default)]
struct Repairs {
    tokens: Vec<Token>,
    /// Each opener with the indentation of its line.
    open: Vec<(u8, u32, Span)>,
    first: Option<Span>,
}

impl Repairs {
    fn close_while(&mut self, must_close: impl Fn(u8, u32) -> bool) {
        while let Some((opener, _, span)) = self.open.pop_if(|(opener, indent, _)| must_close(*opener, *indent)) {
            self.first = Some(span);
            let last = self.tokens.last().map_or(span, |token| token.span);
            self.tokens.push(Token::new(Kind::Close(opener), Span { start: last.end, ..last }));
        }
    }
}

/// The statements in `range` that tree-sitter finds broken, as ranges of tokens.
pub fn broken_statements(tokens: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    // Error recovery is slow, and nobody types this much between two saves.
    const MOST_TOKENS: usize = 20_000;
    let mut parser = Parser::new();
    if range.len() > MOST_TOKENS || parser.set_language(&tree_sitter_rust::LANGUAGE.into()).is_err() {
        return Vec::new();
    }
    let (mut text, mut starts) = (String::from("fn f() { "), Vec::new());
    for at in range.clone() {
        starts.push(text.len());
        match tokens.list[at].kind {
            Kind::Open(byte) | Kind::Punct(byte) => text.push(byte.into()),
            Kind::Close(b'(') => text.push(')'),
            Kind::Close(opener) => text.push((opener + 2).into()),
            _ => text.push_str(tokens.text(at)),
        }
        if !tokens.list[at].is_joint() {
            text.push(' ');
        }
    }
    text.push('}');
    let Some(tree) = parser.parse(&text, None) else { return Vec::new() };
    let mut broken = Vec::new();
    collect_broken(tree.root_node(), None, &mut broken);
    let token_at = |offset| range.start + starts.partition_point(|&start| start < offset);
    // tree-sitter would rather skip a semicolon than end a statement at it.
    let up_to_semicolon = |statement: Range<usize>| {
        let semicolon = tokens.level(statement.clone()).find(|&at| tokens.is(at, b';'));
        statement.start..semicolon.map_or(statement.end, |at| at + 1)
    };
    broken.into_iter().map(|bytes| up_to_semicolon(token_at(bytes.start)..token_at(bytes.end))).collect()
}

fn collect_broken(node: Node, statement: Option<Node>, broken: &mut Vec<Range<usize>>) {
    if node.is_error() || node.is_missing() {
        broken.extend(statement.map(|statement| statement.byte_range()));
    } else if node.has_error() {
        for child in node.children(&mut node.walk()) {
            collect_broken(child, if node.kind() == "block" { Some(child) } else { statement }, broken);
        }
    }
}
