//! Macro replacement, within a budget.

use super::condition::Doubt;
use super::macros::{Binding, Macro, Macros};
use super::output::{Expansion, Output};
use super::substitute::substitute;
use crate::cuda::lex::Lexer;
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Flag, Place, Token, Tokens};
use crate::model::{Flaw, FlawKind, MAX_NESTING, Span};
use std::borrow::Cow;
use std::sync::Arc;

/// How many tokens one invocation may produce, counting those that are rescanned.
const INVOCATION_BUDGET: usize = 2_000_000;
/// The same for all of a file's invocations, beyond an allowance for each token written.
const FILE_BUDGET: usize = 6_000_000;
const ALLOWANCE: usize = 16;
const CONDITION_BUDGET: usize = 10_000;
/// After this many conditions have run out of it, the others get only their allowance.
const MOST_RUNAWAY_CONDITIONS: u32 = 100;

pub struct Expander<'a> {
    pub output: Output,
    /// Inside a branch that is not assumed, where dormant macros expand.
    pub in_alternative: bool,
    /// Set for an `#if`, with the macros that are not to be expanded.
    condition: Option<&'a [Symbol]>,
    /// The macros being expanded.
    active: Vec<Symbol>,
    argument_depth: usize,
    spent: usize,
    budget: usize,
}

/// Tokens that are being read, and the macro that they came from.
struct Frame<'t> {
    tokens: Cow<'t, [Token]>,
    at: usize,
    /// Which of the output's expansions it is.
    record: Option<usize>,
    invocation: Option<(Span, Place)>,
}

enum Stop {
    /// The input ends inside a macro's arguments.
    Unclosed,
    Limit(FlawKind),
}

impl<'a> Expander<'a> {
    pub fn new() -> Self {
        let (output, active) = Default::default();
        Self {
            output,
            in_alternative: false,
            condition: None,
            active,
            argument_depth: 0,
            spent: 0,
            budget: FILE_BUDGET,
        }
    }

    /// The tokens of an `#if`, with the macros in `absent` left alone.
    pub fn condition(condition: &[Token], macros: &Macros, absent: &'a [Symbol]) -> Vec<Token> {
        let budget = if macros.runaway_conditions.get() < MOST_RUNAWAY_CONDITIONS { CONDITION_BUDGET } else { 0 };
        let mut expander = Expander { condition: Some(absent), budget, ..Expander::new() };
        expander.expand(condition, macros, true);
        macros.runaway_conditions.update(|count| count + u32::from(!expander.output.flaws.is_empty()));
        expander.output.tokens
    }

    /// Appends the expansion of `input` to the output. Unless this is the `last` of the input, it stops at an
    /// invocation whose arguments do not end, and returns where that is.
    pub fn expand(&mut self, input: &[Token], macros: &Macros, last: bool) -> Option<usize> {
        self.budget += ALLOWANCE * input.len();
        let mut tokens = std::mem::take(&mut self.output.tokens);
        tokens.reserve(input.len());
        let (mut at, mut unclosed) = (0, None);
        while at < input.len() {
            let plain = input[at..].iter().take_while(|token| !self.is_special(**token, macros)).count();
            tokens.extend_from_slice(&input[at..at + plain]);
            at += plain;
            let Some(&name) = input.get(at) else { break };
            let before = (tokens.len(), self.output.expansions.len());
            let result = self.invocation(&input[at..], macros, &mut tokens);
            self.budget = self.budget.saturating_sub(std::mem::take(&mut self.spent));
            at += match result {
                Ok(length) => length,
                Err(stop) => {
                    tokens.truncate(before.0);
                    self.output.expansions.truncate(before.1);
                    self.active.clear();
                    self.argument_depth = 0;
                    if !last && matches!(stop, Stop::Unclosed) {
                        unclosed = Some(at);
                        break;
                    }
                    tokens.push(name);
                    self.refuse(name, stop, &input[at..])
                }
            };
        }
        self.output.tokens = tokens;
        unclosed
    }

    /// Notes why `name` stays as it is, and says how much of `input` to pass over.
    fn refuse(&mut self, name: Token, stop: Stop, input: &[Token]) -> usize {
        let Stop::Limit(kind) = stop else { return 1 };
        if !self.output.flaws.iter().any(|flaw| flaw.kind == kind) {
            self.output.flaws.push(Flaw { span: name.span(), kind });
        }
        let skips = kind == FlawKind::Nesting && input.mark(1) == b'(';
        if skips { input.closer(1).map_or(input.len(), |close| close + 1) } else { 1 }
    }

    fn is_special(&self, token: Token, macros: &Macros) -> bool {
        macros.may_define(token.symbol) || matches!(token.symbol, Symbol::DEFINED | Symbol::PRAGMA)
    }

    /// Expands what the first token begins, and says how many tokens that took.
    fn invocation(&mut self, input: &[Token], macros: &Macros, out: &mut Vec<Token>) -> Result<usize, Stop> {
        let mut frames = Vec::with_capacity(4);
        frames.push(Frame { tokens: Cow::Borrowed(input), at: 0, record: None, invocation: None });
        while let Some(mut token) = self.next(&mut frames, out.len()) {
            match self.binding(&mut token, macros) {
                Some((binding, definition)) => self.replace(token, binding, definition, &mut frames, macros, out)?,
                None if token.symbol == Symbol::PRAGMA && opens_arguments(&frames) => {
                    let (operand, _) = self.arguments(&mut frames, 1, out.len())?;
                    let text = operand.concat().text(0).trim_matches(['"', ' ']);
                    if text.starts_with("pack") && self.argument_depth == 0 {
                        self.output.pack(&Lexer::detached(text), out.len());
                    }
                }
                None if token.symbol == Symbol::DEFINED && self.condition.is_some() => {
                    let operand = if opens_arguments(&frames) { 3 } else { 1 };
                    out.push(token);
                    out.extend((0..operand).filter_map(|_| self.next(&mut frames, 0)));
                }
                None => out.push(token),
            }
            self.leave_finished(&mut frames, out.len());
            match frames.as_mut_slice() {
                [.., _, frame] => {
                    let rest = &frame.tokens[frame.at..frame.tokens.len() - 1];
                    let plain = rest.iter().take_while(|token| !self.is_special(**token, macros)).count();
                    out.extend_from_slice(&rest[..plain]);
                    frame.at += plain;
                }
                _ => break,
            }
        }
        Ok(frames[0].at)
    }

    /// The macro that `token` names, if it may be expanded here.
    fn binding<'s>(&self, token: &mut Token, macros: &Macros<'s>) -> Option<(Binding<'s>, &'s Macro)> {
        let binding = macros.get(token.symbol).filter(|binding| !binding.dormant || self.in_alternative)?;
        if self.active.contains(&token.symbol) || self.condition.is_some_and(|absent| absent.contains(&token.symbol)) {
            token.set(Flag::Painted, true);
        }
        Some((binding, &**binding.definition.filter(|_| !token.has(Flag::Painted))?))
    }

    fn replace(
        &mut self,
        name: Token,
        binding: Binding,
        definition: &Macro,
        frames: &mut Vec<Frame>,
        macros: &Macros,
        out: &mut Vec<Token>,
    ) -> Result<(), Stop> {
        let mut invocation =
            Expansion { tokens: out.len()..out.len(), span: name.span(), place: name.place(), rival: None };
        let mut arguments = Vec::new();
        if let Some(params) = &definition.params {
            if !opens_arguments(frames) {
                out.push(name);
                return Ok(());
            }
            // In `#define A B` and `A(x)`, the invocation that the user wrote begins at `A`.
            let finished = frames.iter().rev().take_while(|frame| frame.at == frame.tokens.len()).last();
            if let Some(outer) = finished.and_then(|frame| frame.invocation) {
                (invocation.span, invocation.place) = outer;
            }
            let most = if definition.variadic { params.len() } else { usize::MAX };
            let close;
            (arguments, close) = self.arguments(frames, most, out.len())?;
            if close.place() == invocation.place {
                invocation.span = invocation.span.to(close.span());
            }
        }
        let mut tokens = self.substituted(definition, &arguments, macros)?;
        self.mark(&mut tokens, name, binding, definition.span);
        let (written, mut record) = (Some((invocation.span, invocation.place)), None);
        if self.argument_depth == 0 && definition.span.is_some() {
            // Only a rival that does something is worth a second look: constants and types take one value.
            let acts = |rival: &&Arc<Macro>| rival.params.is_some() && rival.body.iter().any(|t| t.mark() == b'(');
            if let Some(rival) = binding.rival.filter(acts).filter(|_| definition.params.is_some()) {
                invocation.rival = Some(self.rival(rival, &arguments, macros)?.into());
            }
            record = Some(self.output.expansions.len());
            self.output.expansions.push(invocation);
        }
        self.active.push(definition.name);
        frames.push(Frame { tokens: Cow::Owned(tokens), at: 0, record, invocation: written });
        Ok(())
    }

    fn substituted(
        &mut self,
        definition: &Macro,
        arguments: &[Vec<Token>],
        macros: &Macros,
    ) -> Result<Vec<Token>, Stop> {
        if self.active.len() >= MAX_NESTING {
            return Err(Stop::Limit(FlawKind::Nesting));
        }
        let room = INVOCATION_BUDGET.min(self.budget).saturating_sub(self.spent);
        let mut stop = None;
        let mut expand = |argument: &[Token]| self.argument(argument, macros).map_err(|why| stop = Some(why)).ok();
        let tokens = substitute(definition, arguments, room, &mut expand);
        let tokens = tokens.ok_or_else(|| stop.unwrap_or(self.over_budget()))?;
        // Each word is held against the active macros, so depth costs too.
        self.spend(tokens.len() + 1 + self.active.len() / 16)?;
        Ok(tokens)
    }

    fn rival(&mut self, definition: &Macro, arguments: &[Vec<Token>], macros: &Macros) -> Result<Vec<Token>, Stop> {
        let tokens = self.substituted(definition, arguments, macros)?;
        let in_alternative = std::mem::replace(&mut self.in_alternative, true);
        self.active.push(definition.name);
        let expanded = self.argument(&tokens, macros);
        self.active.pop();
        self.in_alternative = in_alternative;
        expanded
    }

    /// Gives a replacement what it inherits from its macro and from the name that it replaces.
    fn mark(&self, tokens: &mut [Token], name: Token, binding: Binding, defined_at: Option<Span>) {
        if defined_at.is_none() {
            tokens.iter_mut().for_each(|token| *token = name.respelled(token.symbol));
        }
        if let Some(first) = tokens.first_mut() {
            first.set(Flag::Spaced, name.has(Flag::Spaced));
        }
        let flag = match binding.doubt {
            Doubt::User if binding.rival.is_some() || self.condition.is_some() => Flag::Doubtful,
            Doubt::Platform if self.condition.is_some() => Flag::OtherPlatform,
            _ if name.has(Flag::Doubtful) => Flag::Doubtful,
            _ if binding.is_default && self.condition.is_some() => Flag::OtherPlatform,
            _ if name.has(Flag::OtherPlatform) => Flag::OtherPlatform,
            _ => return,
        };
        tokens.iter_mut().for_each(|token| token.set(flag, true));
    }

    fn argument(&mut self, argument: &[Token], macros: &Macros) -> Result<Vec<Token>, Stop> {
        if self.argument_depth >= MAX_NESTING {
            return Err(Stop::Limit(FlawKind::Nesting));
        }
        self.argument_depth += 1;
        let mut out = Vec::with_capacity(argument.len());
        let mut at = 0;
        while let Some(&token) = argument.get(at) {
            if !self.is_special(token, macros) {
                out.push(token);
                at += 1;
                continue;
            }
            at += self.invocation(&argument[at..], macros, &mut out).map_err(|stop| match stop {
                Stop::Unclosed => Stop::Limit(FlawKind::Syntax),
                limit => limit,
            })?;
        }
        self.argument_depth -= 1;
        Ok(out)
    }

    /// Reads from `(` to `)`. The last of `most` arguments takes all that remain.
    fn arguments(
        &mut self,
        frames: &mut Vec<Frame>,
        most: usize,
        end: usize,
    ) -> Result<(Vec<Vec<Token>>, Token), Stop> {
        self.next(frames, end);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        loop {
            self.spend(1)?;
            let token = self.next(frames, end).ok_or(Stop::Unclosed)?;
            match token.mark() {
                b')' if depth == 0 => {
                    arguments.push(current);
                    return Ok((arguments, token));
                }
                b',' if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                b'(' if depth >= MAX_NESTING => return Err(Stop::Limit(FlawKind::Nesting)),
                b'(' => depth += 1,
                b')' => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
    }

    fn spend(&mut self, tokens: usize) -> Result<(), Stop> {
        self.spent += tokens;
        if self.spent > INVOCATION_BUDGET.min(self.budget) { Err(self.over_budget()) } else { Ok(()) }
    }

    fn over_budget(&self) -> Stop {
        let limit = if self.budget < INVOCATION_BUDGET { FILE_BUDGET } else { INVOCATION_BUDGET };
        Stop::Limit(FlawKind::MacroBudget(limit as u32))
    }

    /// `end` is the length of the output, where any expansion that is left behind ends.
    fn next(&mut self, frames: &mut Vec<Frame>, end: usize) -> Option<Token> {
        self.leave_finished(frames, end);
        let frame = frames.last_mut()?;
        let token = *frame.tokens.get(frame.at)?;
        frame.at += 1;
        Some(token)
    }

    fn leave_finished(&mut self, frames: &mut Vec<Frame>, end: usize) {
        while let Some(frame) = frames.pop_if(|frame| frame.invocation.is_some() && frame.at == frame.tokens.len()) {
            self.active.pop();
            if let Some(record) = frame.record {
                self.output.expansions[record].tokens.end = end;
            }
        }
    }
}

fn opens_arguments(frames: &[Frame]) -> bool {
    frames.iter().rev().find_map(|frame| frame.tokens.get(frame.at)).is_some_and(|token| token.mark() == b'(')
}
