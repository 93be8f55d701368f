//! Writes out a macro's expansion, within a budget.

use super::Definition;
use super::matcher::{Capture, Captures, Matcher, Repetition};
use crate::model::{Flaw, FlawKind, Span};
use crate::rust::lexer::link;
use crate::rust::nesting::too_deep;
use crate::rust::token::{Kind, Token, Tokens};
use std::ops::Range;

/// What one written invocation may grow to, with all that it invokes in turn.
pub struct Budget {
    tokens_left: u32,
    pub depth: u32,
    expansions: u16,
}

impl Budget {
    const TOKENS: u32 = 500_000;
    /// rustc's own default recursion limit.
    const DEPTH: u32 = 128;

    pub fn new() -> Self {
        Budget { tokens_left: Self::TOKENS, depth: 0, expansions: 0 }
    }

    /// Gives the next written invocation a full budget, unless one has already run out.
    pub fn renew(&mut self) {
        if self.depth == 0 && self.tokens_left > 0 {
            self.tokens_left = Self::TOKENS;
        }
    }

    fn spend(&mut self, tokens: usize) -> Option<()> {
        self.tokens_left = if self.depth > Self::DEPTH { 0 } else { self.tokens_left.saturating_sub(tokens as u32) };
        (self.tokens_left > 0).then_some(())
    }
}

/// The expansion of `definition` for the arguments in `input`, or `None` when no rule matches them.
pub fn expand(
    definition: &Definition,
    tokens: &Tokens,
    input: Range<usize>,
    budget: &mut Budget,
) -> Result<Option<Vec<Token>>, Flaw> {
    let over_budget =
        Flaw { span: tokens.span(input.start.saturating_sub(1)), kind: FlawKind::MacroBudget(Budget::TOKENS) };
    // Matching costs too, even when it yields nothing.
    budget.spend(1 + (definition.rules.len() + input.len()) / 8).ok_or(over_budget.clone())?;
    let rules = Tokens { context: tokens.context.clone(), list: definition.rules.clone(), pasted: Vec::new() };
    if let Some(flaw) = too_deep(tokens, input.clone()) {
        return Err(flaw);
    }
    let groups: Vec<_> = rules.level(rules.inside(0)).filter(|&at| rules.is_group(at)).collect();
    for rule in groups.chunks_exact(2) {
        let mut captures = Captures::new();
        if (Matcher { rules: &rules, input: tokens }).prefix(rules.inside(rule[0]), input.clone(), &mut captures)
            != Some(input.end)
        {
            continue;
        }
        if let Some(flaw) = too_deep(&rules, rules.inside(rule[1])) {
            return Err(flaw);
        }
        budget.expansions = budget.expansions.checked_add(1).unwrap_or(1);
        let mut writer = Writer { rules: &rules, input: tokens, captures, budget, output: Vec::new() };
        writer.write(rules.inside(rule[1]), &mut Vec::new()).ok_or(over_budget)?;
        return Ok(link(&mut writer.output).then_some(writer.output));
    }
    Ok(None)
}

struct Writer<'a> {
    rules: &'a Tokens,
    input: &'a Tokens,
    captures: Captures<'a>,
    budget: &'a mut Budget,
    output: Vec<Token>,
}

impl Writer<'_> {
    /// `rounds` says which round each enclosing repetition is in. `None` is an exhausted budget.
    fn write(&mut self, template: Range<usize>, rounds: &mut Vec<usize>) -> Option<()> {
        let (rules, mut at) = (self.rules, template.start);
        while at < template.end {
            if let Some(repetition) = Repetition::at(rules, at) {
                let counts = repetition.inside.clone().filter_map(|inner| match self.capture(inner, rounds)? {
                    Capture::Repeated(all) => Some(all.len()),
                    Capture::Tokens { .. } => None,
                });
                for round in 0..counts.min().unwrap_or(0) {
                    if round > 0 {
                        self.write(repetition.separator.clone(), rounds)?;
                    }
                    rounds.push(round);
                    self.write(repetition.inside.clone(), rounds)?;
                    rounds.pop();
                }
                at = repetition.end;
            } else if let Some(Capture::Tokens { range, is_expression }) = self.capture(at, rounds) {
                self.substitute(range.clone(), *is_expression)?;
                at += 2;
            } else {
                if !(rules.is(at, b'$') && rules.word(at + 1) == "crate") {
                    self.budget.spend(1)?;
                    self.output.push(Token { hygiene: self.budget.expansions, ..rules.list[at] });
                }
                at += 1;
            }
        }
        Some(())
    }

    fn capture(&self, dollar: usize, rounds: &[usize]) -> Option<&Capture> {
        let name = self.rules.is(dollar, b'$').then(|| self.rules.word(dollar + 1))?;
        let (_, whole) = self.captures.iter().find(|(captured, _)| *captured == name)?;
        rounds.iter().try_fold(whole, |capture, &round| match capture {
            Capture::Repeated(all) => all.get(round),
            Capture::Tokens { .. } => Some(capture),
        })
    }

    /// An expression stays one operand, whatever operators surround it.
    fn substitute(&mut self, range: Range<usize>, is_expression: bool) -> Option<()> {
        self.budget.spend(range.len())?;
        let Some(last) = range.clone().next_back() else { return Some(()) };
        let is_wrapped = is_expression && self.input.after(range.start) < range.end;
        let (start, end) = (self.input.span(range.start), self.input.span(last));
        self.output.extend(is_wrapped.then(|| Token::new(Kind::Open(b'('), Span { end: start.start, ..start })));
        self.output.extend(&self.input.list[range.start..last]);
        self.output.push(Token { joint: false, ..self.input.list[last] });
        self.output.extend(is_wrapped.then(|| Token::new(Kind::Close(b'('), Span { start: end.end, ..end })));
        Some(())
    }
}

/// The contents of a `paste!`, with each `[< a b >]` made one identifier.
pub fn paste(tokens: &mut Tokens, range: Range<usize>) -> Vec<Token> {
    let (mut output, mut at) = (Vec::new(), range.start);
    while at < range.end {
        if !(tokens.opens(at, b'[') && tokens.is(at + 1, b'<') && tokens.is(tokens.after(at) - 2, b'>')) {
            output.push(tokens.list[at]);
            at += 1;
            continue;
        }
        let mut parts: Vec<String> = Vec::new();
        for part in tokens.inside(at).filter(|&part| !matches!(tokens.kind(part), Some(Kind::Punct(_)))) {
            match (parts.last_mut().filter(|_| tokens.is(part - 1, b':')), tokens.text(part)) {
                (Some(previous), "upper") => *previous = previous.to_uppercase(),
                (Some(previous), "lower" | "snake") => *previous = previous.to_lowercase(),
                (Some(_), _) => {}
                (None, text) => parts.push(text.trim_matches('"').into()),
            }
        }
        output.push(Token {
            link: tokens.pasted.len() as u32,
            ..Token::new(Kind::Pasted, tokens.span(at).to(tokens.span(tokens.after(at) - 1)))
        });
        tokens.pasted.push(parts.concat().into());
        at = tokens.after(at);
    }
    link(&mut output);
    output
}
