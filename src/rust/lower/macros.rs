//! Macro invocations in a body: the project's own are expanded, the well-known ones are modelled.

use super::statements::{cfg_test, under_cfg};
use super::{Lowerer, stream};
use crate::model::*;
use crate::rust::attributes::Attributes;
use crate::rust::macros;
use crate::rust::nesting::too_deep;
use crate::rust::strings::{self, FormatPiece};
use crate::rust::token::{Kind, Token};
use rustc_hash::FxHashSet;
use std::ops::Range;

impl Lowerer {
    pub(super) fn invocation(&mut self, call: &syn::Macro) -> Expr {
        let name_at = stream::position(call.bang_token.span).saturating_sub(1);
        let (name, input) = (self.tokens.name(name_at), self.tokens.inside(name_at + 2));
        let span = self.join(self.tokens.span(name_at), self.tokens.span(input.end));
        let modelled = self.chevron_launch(input.clone()).or_else(|| self.expansion(name_at, input.clone(), span));
        let kind = modelled.or_else(|| self.deferred(&name, input.clone(), span));
        let kind = kind.or_else(|| self.well_known(&name, input.clone(), span));
        Expr::new(span, kind.unwrap_or_else(|| ExprKind::Macro { args: self.arguments(&name, input).into(), name }))
    }

    fn expansion(&mut self, name_at: usize, input: Range<usize>, span: Span) -> Option<ExprKind> {
        let definition = self.tokens.context.resolve(self.tokens.word(name_at), self.tokens.span(name_at))?;
        let tokens = macros::expand(definition, &self.tokens, input, &mut self.budget)
            .map_err(|flaw| self.note(Flaw { span: self.tokens.span(0), ..flaw }))
            .ok()??;
        self.has_expansions = true;
        self.macros.push((span, self.tokens.name(name_at)));
        self.budget.enter();
        let expanded = self.inline(tokens, span);
        self.budget.leave();
        Some(ExprKind::Expansion(expanded?.into()))
    }

    /// scopeguard's `defer!`, with its statements as a closure.
    fn deferred(&mut self, name: &Name, input: Range<usize>, span: Span) -> Option<ExprKind> {
        let statements = (name == "defer").then(|| self.parse_with(syn::Block::parse_within, input).ok())??;
        let closure = Closure { params: Vec::new(), body: self.statements(&statements, span), device: false };
        Some(ExprKind::Macro {
            name: name.clone(),
            args: vec![Expr::new(span, ExprKind::Closure(closure.into()))].into(),
        })
    }

    fn inline(&mut self, tokens: Vec<Token>, span: Span) -> Option<Expr> {
        let range = self.append(tokens);
        let statements = match too_deep(&self.tokens, range.clone()) {
            Some(flaw) => {
                self.note(flaw);
                None
            }
            None => self.parse_with(syn::Block::parse_within, range.clone()).ok(),
        };
        let lowered = statements.map(|statements| self.statements(&statements, span));
        self.tokens.list.truncate(range.start);
        lowered
    }

    /// `kernel<<<grid, block, shared, stream>>>(args)`, as cust and RustaCUDA spell a launch.
    fn chevron_launch(&mut self, input: Range<usize>) -> Option<ExprKind> {
        let tokens = &self.tokens;
        let open = tokens.level(input.clone()).find(|&at| tokens.starts(at, "<<<"))?;
        let args = tokens
            .level(open..input.end)
            .last()
            .filter(|&last| tokens.opens(last, b'(') && last >= open + 6 && tokens.starts(last - 3, ">>>"))?;
        let (config, args) = (tokens.split(open + 3..args - 3), tokens.split(tokens.inside(args)));
        let kernel = if open == input.start + 3 && tokens.is(open - 2, b'.') {
            // `module.name` looks the kernel up.
            let (name_span, name) = (tokens.span(open - 1), tokens.name(open - 1));
            let receiver = self.variable(tokens.name(input.start), input.start);
            let args = vec![Expr::new(name_span, ExprKind::Literal(Literal::Text(name)))];
            Expr::new(
                name_span,
                ExprKind::Method(
                    MethodCall { receiver, name: "get_function".into(), name_span, type_args: Vec::new(), args }.into(),
                ),
            )
        } else {
            self.parsed_expr(input.start..open)?
        };
        let mut lower =
            |all: Vec<Range<usize>>| all.into_iter().map(|part| self.parsed_expr(part)).collect::<Option<_>>();
        Some(ExprKind::Launch(ChevronLaunch { kernel, config: lower(config)?, args: lower(args)? }.into()))
    }

    /// cuda-oxide's `kernel: .., config: .., args: [..], stream: ..`, as a call with those operands.
    fn named_launch(&mut self, name: &str, input: Range<usize>, span: Span) -> Option<ExprKind> {
        let parts = self.tokens.split(input);
        let operand =
            |key| parts.iter().find(|part| self.tokens.word(part.start) == key).map(|part| part.start + 2..part.end);
        let [kernel, config, list, stream] = ["kernel", "config", "args", "stream"].map(operand);
        let (list, mut passed) = (list.filter(|list| self.tokens.opens(list.start, b'['))?.start, Vec::new());
        for part in self.tokens.split(self.tokens.inside(list)) {
            // A slice is its address and its length.
            let is_slice = matches!(self.tokens.word(part.start), "slice" | "slice_mut")
                && self.tokens.opens(part.start + 1, b'(');
            let value = self.parsed_expr(if is_slice { self.tokens.inside(part.start + 1) } else { part })?;
            let unknown = Box::new(Expr::new(value.span, ExprKind::default()));
            let length =
                Expr::new(value.span, ExprKind::Cast { value: unknown, ty: Type::Scalar(Scalar::Usize).into() });
            passed.extend([value].into_iter().chain(is_slice.then_some(length)));
        }
        let passed = Expr::new(self.tokens.span(list), ExprKind::Tuple(passed));
        let args = vec![self.parsed_expr(kernel?)?, self.parsed_expr(config?)?, passed, self.parsed_expr(stream?)?];
        let callee = Expr::new(span, ExprKind::Path(Path { segments: vec![name.into()], args: Vec::new() }.into()));
        Some(ExprKind::Call { callee: callee.into(), args })
    }

    fn well_known(&mut self, name: &str, input: Range<usize>, span: Span) -> Option<ExprKind> {
        let first_end = self.tokens.expression_end(input.clone());
        Some(match name {
            _ if stream::is_table(&self.tokens, input.clone()) => ExprKind::default(),
            "vec" | "smallvec" | "tvec" if self.tokens.is(first_end, b';') => ExprKind::Repeat {
                element: self.parsed_expr(input.start..first_end)?.into(),
                length: self.parsed_expr(first_end + 1..input.end)?.into(),
            },
            "vec" | "smallvec" | "tvec" => ExprKind::Array(
                self.tokens.split(input).into_iter().map(|part| self.parsed_expr(part)).collect::<Option<_>>()?,
            ),
            "format" | "format_args" | "formatdoc" | "formatcp"
                if self.tokens.kind(input.start) == Some(Kind::Str) && first_end == input.start + 1 =>
            {
                self.arguments(name, input).pop()?.kind
            }
            "concat" | "concatcp" => ExprKind::Format(self.arguments(name, input)),
            "stringify" => ExprKind::Literal(Literal::Text(self.tokens.spell(input).into())),
            "cfg" => cfg_test(&self.tokens.spell(input), span).kind,
            "cuda_launch" => self.named_launch(name, input, span)?,
            "cfg_if" => self.cfg_branches(input)?.kind,
            "addr_of" | "addr_of_mut" => ExprKind::Unary(UnaryOp::Address, self.parsed_expr(input)?.into()),
            "dbg" | "indoc" | "cstr" | "c_str" => self.parsed_expr(input)?.kind,
            "paste" => {
                let input = self.tokens.list[input].to_vec();
                let pasted = macros::paste(&input, &mut self.tokens);
                self.inline(pasted, span)?.kind
            }
            "matches" if first_end < input.end => {
                let value = self.parsed_expr(input.start..first_end)?.into();
                let end = input.end - usize::from(self.tokens.is(input.end - 1, b','));
                let pattern = self.parse_with(syn::Pat::parse_multi_with_leading_vert, first_end + 1..end).ok();
                let pattern =
                    pattern.map_or(Pattern::Other, |pattern| self.scoped(|lowerer| lowerer.pattern(&pattern)));
                ExprKind::Matches { pattern: pattern.into(), value }
            }
            _ => return None,
        })
    }

    /// `if #[cfg(a)] { .. } else if #[cfg(b)] { .. } else { .. }`
    fn cfg_branches(&mut self, input: Range<usize>) -> Option<Expr> {
        let (mut branches, mut at) = (Vec::new(), input.start);
        while at < input.end && self.tokens.word(at) == "if" && branches.len() < NESTED_LINKS {
            let (attributes, brace) = Attributes::read(&self.tokens, at + 1);
            branches.push((attributes.condition?, brace));
            at = self.tokens.after(brace);
            at += usize::from(at < input.end && self.tokens.word(at) == "else");
        }
        // Nothing is lowered before all of it is known to parse, or nested invocations would double the work.
        let rest = (at < input.end).then_some(at);
        if rest.is_some_and(|brace| self.tokens.after(brace) != input.end) {
            return None;
        }
        let braces = branches.iter().map(|(_, brace)| *brace).chain(rest);
        let blocks = braces.map(|brace| self.parse::<syn::Block>(brace..self.tokens.after(brace).min(input.end)));
        let blocks = blocks.collect::<Option<Vec<_>>>()?;
        let mut blocks: Vec<_> = blocks.iter().map(|block| self.block(block)).collect();
        let otherwise = rest.and_then(|_| blocks.pop());
        let branches = branches.iter().zip(blocks).rev();
        branches.fold(otherwise, |otherwise, ((predicate, _), then)| Some(under_cfg(predicate, then, otherwise)))
    }

    /// The arguments that are expressions. A format string takes those after it into itself.
    fn arguments(&mut self, name: &str, input: Range<usize>) -> Vec<Expr> {
        let mut parts = self.tokens.split(input);
        let is_literal = |part: &Range<usize>| part.len() == 1 && self.tokens.kind(part.start) == Some(Kind::Str);
        let format = strings::format_position(name)
            .filter(|&position| parts.get(position).is_some_and(is_literal))
            .map(|position| parts.split_off(position));
        let mut lowered: Vec<_> = parts.into_iter().filter_map(|part| self.argument(part)).collect();
        lowered.extend(format.map(|format| self.format(format[0].start, &format[1..])));
        lowered
    }

    /// Of what is no expression, the value of `key: value`, or else the blocks.
    ///
    /// The macro may leave an argument out, so none ends the code after it. What follows `=>` is one arm of several.
    fn argument(&mut self, part: Range<usize>) -> Option<Expr> {
        let is_keyed = self.tokens.is(part.start + 1, b':') && !self.tokens.starts(part.start + 1, "::");
        let is_arm = self.tokens.starts(part.start.saturating_sub(2), "=>");
        let value = part.start + if is_keyed && part.len() > 2 { 2 } else { 0 }..part.end;
        let lowered = self.parsed_expr(value).or_else(|| {
            let braces: Vec<_> = self.tokens.level(part.clone()).filter(|&at| self.tokens.opens(at, b'{')).collect();
            let mut lower = |brace| self.parsed_expr(brace..self.tokens.after(brace)).map(Expr::passable);
            let blocks: Vec<_> = braces.into_iter().filter_map(&mut lower).collect();
            (!blocks.is_empty()).then(|| Expr::new(self.tokens.span(part.start), ExprKind::Other(blocks)))
        })?;
        Some(if is_arm { lowered.perhaps() } else { lowered.passable() })
    }

    fn format(&mut self, literal: usize, operands: &[Range<usize>]) -> Expr {
        const MOST_NAMED: usize = 256;
        /// An operand that is used twice is lowered twice, which in nested formats would double at each level.
        const LONGEST_REPEATED: usize = 8;
        let span = self.tokens.span(literal);
        let (mut parts, mut next, mut used) = (Vec::new(), 0, FxHashSet::default());
        for piece in strings::format_pieces(self.tokens.text(literal)) {
            match piece {
                FormatPiece::Text(text) if text.is_empty() => {}
                FormatPiece::Text(text) => parts.push(Expr::new(
                    span,
                    ExprKind::Literal(Literal::Text(text.into_iter().map(|(_, letter)| letter).collect())),
                )),
                FormatPiece::Hole { argument, style, .. } => {
                    let position = if argument.is_empty() { Some(next) } else { argument.parse().ok() };
                    next += usize::from(argument.is_empty());
                    let tokens = &self.tokens;
                    let is_named =
                        |part: &Range<usize>| tokens.is(part.start + 1, b'=') && !tokens.starts(part.start + 1, "==");
                    let operand = match position {
                        Some(position) => operands.get(position),
                        None => operands
                            .iter()
                            .take(MOST_NAMED)
                            .find(|part| is_named(part) && tokens.word(part.start) == argument),
                    };
                    let value = match operand.map(|part| part.start + 2 * usize::from(is_named(part))..part.end) {
                        Some(operand) if !used.insert(operand.start) && operand.len() > LONGEST_REPEATED => {
                            Expr::new(span, ExprKind::default())
                        }
                        Some(operand) => {
                            self.parsed_expr(operand).unwrap_or_else(|| Expr::new(span, ExprKind::default()))
                        }
                        None => self.variable(argument.into(), literal),
                    };
                    parts.push(if matches!(style.as_str(), "" | "?") {
                        value
                    } else {
                        Expr::new(span, ExprKind::Other(vec![value]))
                    });
                }
            }
        }
        Expr::new(span, ExprKind::Format(parts))
    }
}
