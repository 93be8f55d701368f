//! Puts arguments into a macro's body, with `#`, `##` and `__VA_OPT__`.

use super::macros::Macro;
use crate::cuda::lex::Lexer;
use crate::cuda::symbol::{Class, Symbol};
use crate::cuda::token::{Flag, Token, Tokens};

/// Pasting or stringising more than this is taken as runaway growth.
const LONGEST_PASTE: usize = 1024;
const LONGEST_STRING: usize = 1 << 16;

type Expand<'e> = &'e mut dyn FnMut(&[Token]) -> Option<Vec<Token>>;

/// `None` if the result outgrows `room`, or if `expand` gives up on an argument.
pub fn substitute(definition: &Macro, arguments: &[Vec<Token>], room: usize, expand: Expand) -> Option<Vec<Token>> {
    let expanded = vec![None; definition.params.as_ref().map_or(0, Vec::len)];
    let out = Vec::with_capacity(definition.body.len() + arguments.iter().map(Vec::len).sum::<usize>());
    let mut substitution = Substitution { definition, arguments, expanded, expand, room, out };
    substitution.run(&definition.body)?;
    Some(substitution.out)
}

struct Substitution<'s> {
    definition: &'s Macro,
    arguments: &'s [Vec<Token>],
    expanded: Vec<Option<Vec<Token>>>,
    expand: Expand<'s>,
    room: usize,
    out: Vec<Token>,
}

impl<'s> Substitution<'s> {
    fn run(&mut self, body: &[Token]) -> Option<()> {
        // Where the operand to the left of a `##` starts in the output. It may be empty.
        let mut left = self.out.len();
        let mut at = 0;
        while at < body.len() {
            let paste = (body.is(at, Symbol::PASTE) && at + 1 < body.len()).then_some(body[at]);
            at += usize::from(paste.is_some());
            let (token, start) = (body[at], self.out.len());
            at = self.operand(body, at, paste.is_some())?;
            match paste {
                None => left = start,
                // GNU's `, ## __VA_ARGS__` drops the comma before nothing.
                Some(_) if start > left && self.out.mark(start - 1) == b',' && self.is_rest(token) => {
                    self.out.truncate(if self.out.len() == start { start - 1 } else { self.out.len() });
                }
                Some(operator) if start > left && start < self.out.len() => self.paste(start, operator)?,
                Some(_) => {}
            }
            if self.out.len() > self.room {
                return None;
            }
        }
        Some(())
    }

    fn is_rest(&self, token: Token) -> bool {
        self.definition.variadic && self.definition.param(token) == self.expanded.len().checked_sub(1)
    }

    /// Appends the operand at `at`, and returns where the next one is.
    fn operand(&mut self, body: &[Token], at: usize, pasted: bool) -> Option<usize> {
        let (token, start) = (body[at], self.out.len());
        if let Some(param) = self.definition.param(token) {
            if pasted || body.is(at + 1, Symbol::PASTE) {
                self.out.extend_from_slice(self.written(param));
            } else {
                self.expand_once(param)?;
                self.out.extend_from_slice(self.expanded[param].as_deref()?);
            }
            if let Some(first) = self.out.get_mut(start) {
                first.set(Flag::Spaced, token.has(Flag::Spaced));
            }
        } else if token.mark() == b'#'
            && let Some(param) = self.definition.param(*body.get(at + 1).unwrap_or(&token))
        {
            self.out.push(token.respelled(stringise(self.written(param))));
            return Some(at + 2);
        } else if token.symbol == Symbol::VA_OPT && self.definition.variadic && body.mark(at + 1) == b'(' {
            let close = body.closer(at + 1).unwrap_or(body.len());
            let (rest, inside) = (self.expanded.len().checked_sub(1)?, &body[at + 2..close]);
            let nested = inside.iter().any(|token| token.symbol == Symbol::VA_OPT);
            if !nested && !self.expand_once(rest)?.is_empty() {
                self.run(inside)?;
            }
            return Some(close + 1);
        } else {
            self.out.push(token);
        }
        Some(at + 1)
    }

    fn written(&self, param: usize) -> &'s [Token] {
        self.arguments.get(param).map_or(&[], Vec::as_slice)
    }

    fn expand_once(&mut self, param: usize) -> Option<&[Token]> {
        if self.expanded[param].is_none() {
            let written = self.written(param);
            self.expanded[param] = Some((self.expand)(written)?);
        }
        self.expanded[param].as_deref()
    }

    /// Joins the token at `right` to the one before it, unless the two make no single token.
    fn paste(&mut self, right: usize, operator: Token) -> Option<()> {
        let (first, second) = (self.out[right - 1], self.out[right]);
        let text = [first.text(), second.text()].concat();
        if text.len() > LONGEST_PASTE {
            return None;
        }
        if let [only] = Lexer::detached(&text)[..] {
            let mut token = operator.respelled(only.symbol);
            token.set(Flag::Pasted, true);
            token.set(Flag::Spaced, first.has(Flag::Spaced));
            self.out[right - 1] = token;
            self.out.remove(right);
        }
        Some(())
    }
}

fn stringise(tokens: &[Token]) -> Symbol {
    let mut text = String::from('"');
    for (index, token) in tokens.iter().enumerate() {
        if text.len() + token.text().len() > LONGEST_STRING {
            break;
        }
        if index > 0 && token.has(Flag::Spaced) {
            text.push(' ');
        }
        match token.symbol.class() {
            Class::Quoted => text.push_str(&token.text().replace('\\', "\\\\").replace('"', "\\\"")),
            _ => text.push_str(token.text()),
        }
    }
    text.push('"');
    Symbol::new(&text)
}
