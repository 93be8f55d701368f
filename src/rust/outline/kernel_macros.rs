//! era_cudart's macros that declare a kernel's signature in Rust. Each stands for a function in an `extern` block.

use super::{Outliner, Scope};
use crate::model::{Deferred, ItemKind, Name, Span};
use crate::rust::token::{Kind, Token, Tokens};
use std::ops::Range;

/// A macro that `cuda_kernel!` has defined, with the parameters of the kernels that it declares.
pub type Declarer = (Name, Vec<Token>);

impl Outliner<'_> {
    /// Says whether the macro at `name` is one of them.
    pub(super) fn kernel_declaration(&mut self, name: usize, input: Range<usize>, scope: &Scope) -> bool {
        let tokens = self.tokens;
        let call = tokens.level(input.clone()).last().filter(|&last| tokens.opens(last, b'(') && last > input.start);
        let commas: Vec<_> = tokens.level(input.clone()).filter(|&at| tokens.is(at, b',')).take(2).collect();
        let declarer = self.outline.declarers.iter().rfind(|(its, _)| its == tokens.word(name)).cloned();
        match (tokens.word(name), call, &commas[..], declarer) {
            ("cuda_kernel" | "cuda_kernel_declaration", Some(params), [] | [_], _) => {
                self.declare_kernel(params - 1, &tokens.list[tokens.inside(params)], scope)
            }
            ("cuda_kernel", _, &[first, second], _) => {
                self.outline.declarers.push((tokens.name(first + 1), tokens.list[second + 1..input.end].to_vec()))
            }
            (.., Some((_, params))) if input.len() == 1 => self.declare_kernel(input.start, &params, scope),
            _ => return false,
        }
        true
    }

    fn declare_kernel(&mut self, name: usize, params: &[Token], scope: &Scope) {
        let at = self.tokens.span(name);
        let mark = |kind| Token::new(kind, Span { start: at.end, ..at });
        let mut declaration: Tokens = self.tokens.with_list(Vec::new());
        let open = Token { link: params.len() as u32 + 1, ..mark(Kind::Open(b'(')) };
        let head = [declaration.made_word("fn".into(), Span { end: at.start, ..at }), self.tokens.list[name], open];
        declaration.list = [&head, params, &[mark(Kind::Close(b'(')), mark(Kind::Punct(b';'))]].concat();
        self.expansion(
            &declaration,
            Deferred::ready(declaration.clone()),
            &Scope { is_foreign: true, ..scope.clone() },
        );
        if let Some(ItemKind::Function(function)) = self.outline.items.last_mut().map(|item| &mut item.kind) {
            function.marks.types_launches = true;
        }
    }
}
