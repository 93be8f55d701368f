//! Writes out a macro's expansion, within a budget.

use super::matcher::{Capture, Captures, Matcher, Repetition};
use super::{Budget, Definition, Limits};
use crate::model::{Flaw, FlawKind, Span};
use crate::rust::lexer::link;
use crate::rust::nesting::too_deep;
use crate::rust::token::{Kind, Token, Tokens};
use std::ops::Range;
use std::sync::PoisonError;

/// Each refusal has cost a whole budget, so after this many in one file nothing more is expanded there.
const MOST_REFUSALS: usize = 2;

/// The expansion of `definition` for the arguments in `input`, or `None` when no rule matches them.
pub fn expand(
    definition: &Definition,
    tokens: &Tokens,
    input: Range<usize>,
    budget: &mut Budget,
) -> Result<Option<Vec<Token>>, Flaw> {
    let span = tokens.span(input.start.saturating_sub(1));
    let refusals = || tokens.context.refusals.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&kind) = refusals().get(MOST_REFUSALS) {
        return Err(Flaw { span, kind });
    }
    budget.begin_invocation();
    let was_refused = budget.is_refused();
    let expansion = within_budget(definition, tokens, input, budget);
    expansion.inspect_err(|&kind| refusals().extend((!was_refused).then_some(kind))).map_err(|kind| Flaw { span, kind })
}

/// What [`expand`] has given for the group of `arguments`, when `hygiene` was the highest in use.
pub fn expand_again(definition: &Definition, arguments: &Tokens, hygiene: u16) -> Tokens {
    let mut budget = Budget::new(Limits::FILE, hygiene);
    budget.begin_invocation();
    let expansion = within_budget(definition, arguments, arguments.inside(0), &mut budget);
    arguments.with_list(expansion.ok().flatten().unwrap_or_default())
}

fn within_budget(
    definition: &Definition,
    tokens: &Tokens,
    input: Range<usize>,
    budget: &mut Budget,
) -> Result<Option<Vec<Token>>, FlawKind> {
    // Matching costs too, even when it yields nothing.
    budget.spend(1 + (definition.rules.len() + input.len()) / 8)?;
    let rules = Tokens::new(&tokens.context, definition.rules.clone());
    if let Some(flaw) = too_deep(tokens, input.clone()).or_else(|| too_deep(&rules, 0..rules.list.len())) {
        return Err(flaw.kind);
    }
    let groups: Vec<_> = rules.level(rules.inside(0)).filter(|&at| rules.is_group(at)).collect();
    let matcher = Matcher::new(&rules, tokens);
    let matching = groups.chunks_exact(2).find_map(|rule| {
        let mut captures = Captures::new();
        let end = matcher.prefix(rules.inside(rule[0]), input.clone(), &mut captures);
        (end == Some(input.end)).then_some((rules.inside(rule[1]), captures))
    });
    budget.spend(matcher.steps() / 4)?;
    let Some((template, captures)) = matching else { return Ok(None) };
    let mut writer = Writer { rules: &rules, input: tokens, captures, budget, output: Vec::new() };
    writer.write(template, &mut Vec::new())?;
    Ok(link(&mut writer.output).then_some(writer.output))
}

struct Writer<'a> {
    rules: &'a Tokens,
    input: &'a Tokens,
    captures: Captures<'a>,
    budget: &'a mut Budget,
    output: Vec<Token>,
}

impl Writer<'_> {
    /// `rounds` says which round each enclosing repetition is in.
    fn write(&mut self, template: Range<usize>, rounds: &mut Vec<usize>) -> Result<(), FlawKind> {
        let (rules, mut at) = (self.rules, template.start);
        while at < template.end {
            let plain = rules.list[at..template.end].split(|token| token.kind == Kind::Punct(b'$')).next();
            if let Some(plain @ [_, ..]) = plain {
                self.budget.spend(plain.len())?;
                let hygiene = self.budget.hygiene;
                self.output.extend(plain.iter().map(|&token| Token { hygiene, ..token }));
                at += plain.len();
            } else if let Some(repetition) = Repetition::at(rules, at) {
                let counts = repetition.inside.clone().filter_map(|inner| match self.capture(inner, rounds)? {
                    Capture::Repeated(all) => Some(all.len()),
                    Capture::Tokens { .. } => None,
                });
                for round in 0..counts.min().unwrap_or(0) {
                    self.budget.spend(1 + repetition.inside.len() / 8)?;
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
                if rules.word(at + 1) != "crate" {
                    self.budget.spend(1)?;
                    self.output.push(Token { hygiene: self.budget.hygiene, ..rules.list[at] });
                }
                at += 1;
            }
        }
        Ok(())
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
    fn substitute(&mut self, range: Range<usize>, is_expression: bool) -> Result<(), FlawKind> {
        self.budget.spend(range.len())?;
        let Some(last) = range.clone().next_back() else { return Ok(()) };
        let is_wrapped = is_expression && self.input.after(range.start) < range.end;
        let (start, end) = (self.input.span(range.start), self.input.span(last));
        self.output.extend(is_wrapped.then(|| Token::new(Kind::Open(b'('), Span { end: start.start, ..start })));
        self.output.extend(&self.input.list[range.start..last]);
        self.output.push(self.input.list[last].parted());
        self.output.extend(is_wrapped.then(|| Token::new(Kind::Close(b'('), Span { start: end.end, ..end })));
        Ok(())
    }
}
