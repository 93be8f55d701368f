//! The outline of a function: its name, its parameters and its body.

use super::{FunctionShape, Members, Prefix, Shape, Skimmer};
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Token, Tokens};
use crate::cuda::words;
use crate::model::{Linkage, Name, Role};
use std::ops::Range;

impl Skimmer<'_> {
    /// False for `decltype(x)`, `(*pointer)(int)` and `Type variable(1)`.
    pub(super) fn opens_parameters(&self, open: usize) -> bool {
        let name = self.function_name(open).1;
        let first = self.tokens.get(open + 1);
        let is_value = first.is_some_and(|first| first.is_literal() || matches!(first.mark(), b'*' | b'&' | b'-'));
        let has_body = self.heads_body(open);
        self.tokens.word_at(name) && !words::is_reserved(self.tokens.text(name)) && (!is_value || has_body)
    }

    /// The name before `open`, and where it is: before the arguments of a specialisation.
    pub(super) fn function_name(&self, open: usize) -> (Name, usize) {
        let at = self.before_angles(open);
        let tilde = if at > 0 && self.tokens.mark(at - 1) == b'~' { "~" } else { "" };
        let text = self.tokens.text(at);
        (if tilde.is_empty() { Name::new_static(text) } else { [tilde, text].concat().into() }, at)
    }

    /// The last token before `end` that is not part of template arguments.
    fn before_angles(&self, end: usize) -> usize {
        let mut depth = 0;
        let outside = (0..end).rev().find(|&at| {
            let inside = depth > 0;
            depth += match self.tokens.text(at) {
                ">" => 1,
                ">>" => 2,
                "<" => -1,
                ";" | "{" | "}" => return true,
                _ => 0,
            };
            depth <= 0 && !inside
        });
        outside.unwrap_or(end)
    }

    pub(super) fn operator(
        &mut self,
        range: Range<usize>,
        at: usize,
        prefix: &Prefix,
        members: Option<&mut Members>,
    ) -> usize {
        let open = (at + 2..range.end).find(|&open| matches!(self.tokens.mark(open), b'(' | b';' | b'{'));
        let Some(open) = open.filter(|&open| self.tokens.mark(open) == b'(') else { return self.statement_end(range) };
        let gap = if self.tokens.word_at(at + 1) { " " } else { "" };
        let symbol: Vec<_> = self.tokens[at + 1..open].iter().map(|token| token.text()).collect();
        self.function(range, (format!("operator{gap}{}", symbol.join(gap)).into(), at), open, prefix, members)
    }

    /// Reads the function whose parameters begin at `open`, and returns where it ends.
    pub(super) fn function(
        &mut self,
        range: Range<usize>,
        (mut name, name_at): (Name, usize),
        open: usize,
        prefix: &Prefix,
        members: Option<&mut Members>,
    ) -> usize {
        let Some(close) = self.found.brackets.closer(open) else { return self.resume_after(open..range.end) };
        let (qualifier, name_start) = self.qualifier(range.start, name_at);
        let head = range.start..name_start.max(range.start);
        let says = |word| self.tokens[head.clone()].iter().any(|token| token.text() == word);
        let (is_friend, is_static) = (says("friend"), says("static"));
        if let Some(members) = members {
            members.record.opaque |= says("virtual");
        }
        let is_macro = head.is_empty() && qualifier.is_none() && prefix.scope.class.is_none() && name_at + 1 == open;
        let is_member = prefix.scope.class.is_some() && !is_friend;
        let mut shape = FunctionShape {
            role: role(&self.tokens[head.clone()]),
            linkage: match () {
                _ if is_static && !is_member => Linkage::Internal,
                _ if is_member || is_macro || prefix.template_parameters.is_some() || !prefix.c_linkage => {
                    Linkage::Language
                }
                _ => Linkage::Exported,
            },
            is_test: is_macro && name.split('_').any(|part| part == "TEST"),
            template_parameters: prefix.template_parameters.clone().unwrap_or_default(),
            head,
            trailing_result: None,
            params: (!is_macro || name == "main").then_some(open + 1..close),
            initializers: close..close,
            body: None,
        };
        if shape.is_test && close > open + 1 && self.tokens.word_at(close - 1) {
            name = Name::new_static(self.tokens.text(close - 1));
        }
        let end = self.function_tail(close + 1..range.end, &mut shape);
        let is_namespace = qualifier.as_ref().is_some_and(|qualifier| self.namespaces.contains(qualifier));
        let declared = self.declare(name, name_at, end, prefix, Shape::Function(shape));
        match qualifier {
            Some(module) if is_namespace => declared.module = module,
            Some(class) => declared.owner = Some(class),
            None if is_friend => declared.owner = None,
            None => {}
        }
        end
    }

    /// The `Class` of `space::Class<T>::name`, and where the whole name starts.
    fn qualifier(&self, start: usize, name_at: usize) -> (Option<Name>, usize) {
        let mut first = name_at - usize::from(name_at > start && self.tokens.mark(name_at - 1) == b'~');
        let mut innermost = None;
        while first > start + 1 && self.tokens.is(first - 1, Symbol::SCOPE) {
            let scope = self.before_angles(first - 1);
            if !self.tokens.word_at(scope) || words::is_reserved(self.tokens.text(scope)) {
                break;
            }
            innermost = innermost.or(Some(Name::new_static(self.tokens.text(scope))));
            first = scope;
        }
        (innermost, first)
    }

    /// Reads what follows the parameters.
    fn function_tail(&mut self, range: Range<usize>, shape: &mut FunctionShape) -> usize {
        let tokens = &self.tokens[..range.end.min(self.tokens.len())];
        let (mut at, mut arrow, mut colon, mut clause) = (range.start, None, None, None);
        while at < range.end {
            match tokens.text(at) {
                ";" | "=" | "}" | "__global__" => break,
                "{" if colon.is_none() || matches!(tokens.text(at - 1), ")" | "}" | "...") => break,
                "(" | "[" | "{" => match self.found.brackets.closer(at) {
                    Some(close) => at = close,
                    None => return self.resume_after(at..range.end),
                },
                "requires" => (clause, at) = (clause.or(Some(at)), words::constraint_end(tokens, at)),
                "->" if colon.is_none() => arrow = arrow.or(Some(at)),
                ":" => colon = colon.or(Some(at)),
                _ => {}
            }
            at += 1;
        }
        shape.trailing_result = arrow.map(|arrow| arrow + 1..clause.filter(|&clause| clause > arrow).unwrap_or(at));
        match tokens.text(at) {
            "{" => {
                let close = self.found.brackets.closer(at);
                let end = close.map_or_else(|| self.resume_after(at..range.end), |close| close + 1);
                shape.initializers = colon.map_or(at, |colon| colon + 1)..at;
                shape.body = Some(at..end);
                end
            }
            ";" | "=" => self.statement_end(at..range.end) + 1,
            _ => {
                self.found.broken.push(range.start - 1);
                at
            }
        }
    }
}

/// Libraries wrap the execution space in macros such as `CUTLASS_HOST_DEVICE`, whose headers may be missing.
fn role(head: &[Token]) -> Role {
    let says = |keyword, part| {
        let hints = |token: &Token| token.is_shouted() && token.text().split('_').skip(1).any(|word| word == part);
        head.iter().any(|token| token.text() == keyword || hints(token))
    };
    match (says("__host__", "HOST"), says("__device__", "DEVICE") || says("__tile__", "DEVICE")) {
        _ if says("__global__", "GLOBAL") || says("__tile_global__", "GLOBAL") => Role::Kernel,
        (true, true) => Role::HostAndDevice,
        (false, true) => Role::Device,
        (true, false) => Role::MarkedHost,
        (false, false) => Role::Host,
    }
}
