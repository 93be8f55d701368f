//! The outlines of classes, enums, aliases and variables.

use super::{Declarator, EnumeratorValue, Member, Members, Prefix, RecordShape, Scope, Shape, Skimmer};
use crate::cuda::preprocess::condition::constant;
use crate::cuda::symbol::Symbol;
use crate::cuda::token::{Flag, Tokens};
use crate::cuda::words::{self, outer_tokens};
use crate::model::{Alignment, Name};
use std::ops::Range;

impl Skimmer<'_> {
    /// Reads `using Name = Type;` from its name on.
    pub(super) fn using(&mut self, range: Range<usize>, prefix: &Prefix) -> usize {
        let (name_at, end) = (range.start, self.statement_end(range));
        let equals = outer_tokens(self.tokens, name_at..end).nth(1).filter(|&at| self.tokens.mark(at) == b'=');
        if let Some(specifiers) = equals.map(|equals| equals + 1..end) {
            let opaque = !self.is_plain(name_at..end);
            let alias =
                Declarator { specifiers, defined_type: None, tokens: end..end, name_at, initializer: end..end, opaque };
            self.declare(Name::new_static(self.tokens.text(name_at)), name_at, end + 1, prefix, Shape::Alias(alias));
        }
        end + 1
    }

    /// Reads a class or an enum whose keyword is at `key` and whose brace is at `open`, and what is declared with it.
    pub(super) fn type_definition(
        &mut self,
        range: Range<usize>,
        key: usize,
        open: usize,
        prefix: &Prefix,
        mut members: Option<&mut Members>,
    ) -> usize {
        let tokens = self.tokens;
        let Some(close) = self.found.brackets.closer(open) else { return self.resume_after(open..range.end) };
        let end = self.statement_end(close + 1..range.end);
        let rest = || outer_tokens(tokens, close + 1..end);
        // Without its semicolon, a definition runs into the next declaration.
        let begins = |at: usize| {
            words::is_reserved(tokens.text(at))
                || (tokens.word_at(at) && rest().nth(1).is_some_and(|next| tokens.word_at(next)))
        };
        let runs_on = rest().next().is_some_and(|at| !matches!(tokens.text(at), "const" | "volatile") && begins(at));
        let end = if runs_on { close + 1 } else { end };
        let colon = outer_tokens(tokens, key..open).find(|&at| tokens.mark(at) == b':');
        let head = || outer_tokens(tokens, key..colon.unwrap_or(open));
        let is_name = |at: &usize| tokens.word_at(*at) && !words::is_reserved(tokens.text(*at));
        let is_typedef = (range.start..key).any(|at| tokens.text(at) == "typedef");
        let aliased = rest().next().filter(|at| is_typedef && is_name(at) && tokens.mark(at + 1) != b'[');
        let name_at = head().filter(is_name).last().or(aliased);
        let name = name_at.map_or_else(
            || format!("(unnamed {} {})", tokens.text(key), tokens[key].span().start as usize + key).into(),
            |at| Name::new_static(tokens.text(at)),
        );
        let attributes_end = outer_tokens(tokens, close + 1..end).next().unwrap_or(end);
        let shape = if tokens.text(key) == "enum" {
            let scoped = words::is_class_key(tokens.text(key + 1)).then(|| name.clone());
            let base = colon.map_or(open, |colon| colon + 1)..open;
            let variants = self.enumerators(open + 1..close, base.clone(), scoped, prefix.scope);
            Shape::Enum { base, variants, opaque: !self.is_plain(key..open) || !self.is_plain(close + 1..end) }
        } else {
            let mut record = self.members(open + 1..close, key, &name, prefix);
            let bases = colon.map(|colon| tokens.split_commas(colon + 1..open)).unwrap_or_default();
            let bases = bases.into_iter().filter_map(|base| outer_tokens(tokens, base).filter(is_name).last());
            record.bases = bases.map(|at| Name::new_static(tokens.text(at))).collect();
            let asked = self.alignment(range.start..open).zip(self.alignment(close + 1..attributes_end));
            let (before, after) = asked.unwrap_or_default();
            record.alignment.at_least = before.at_least.max(after.at_least);
            record.alignment.packed_to = before.packed_to.or(after.packed_to).or(self.packing_at(key));
            let is_specialised = head().any(|at| tokens.mark(at) == b'<');
            let has_macro = head().filter(is_name).count() > 1 && !head().any(|at| tokens.is(at, Symbol::SCOPE));
            record.opaque |= colon.is_some() || tokens.text(key) == "union" || asked.is_none();
            record.opaque |= is_specialised || has_macro || runs_on;
            record.opaque |= is_typedef && !self.is_plain(attributes_end..end);
            Shape::Record(record)
        };
        self.declare(name.clone(), name_at.unwrap_or(key), end + 1, prefix, shape);
        if runs_on {
            self.found.broken.push(close);
            return end;
        }
        if let Some(members) = members.as_deref_mut() {
            members.record.opaque |= name_at.is_none() && rest().next().is_none() && tokens.text(key) != "enum";
        }
        self.variables(range.start..end, Some((name, key..close + 1)), prefix, members);
        end + usize::from(tokens.mark(end) == b';')
    }

    fn members(&mut self, range: Range<usize>, key: usize, name: &Name, prefix: &Prefix) -> RecordShape {
        let mut scope = Scope { class: Some(name.clone()), depth: prefix.scope.depth + 1, ..prefix.scope.clone() };
        scope.class_generics.extend(self.generics(prefix));
        let mut members =
            Members { record: RecordShape::default(), alternative: self.tokens[key].has(Flag::Alternative) };
        self.declarations(range, &scope, Some(&mut members));
        members.record
    }

    fn packing_at(&self, at: usize) -> Option<u64> {
        let packing = &self.output.packing;
        packing[..packing.partition_point(|(from, _)| *from <= at)].last()?.1
    }

    /// What the attributes in `range` ask for. `None` when that is not a number, or is more than an alignment.
    fn alignment(&self, range: Range<usize>) -> Option<Alignment> {
        let mut asked = Alignment::default();
        for at in range {
            match (self.tokens.text(at).trim_matches('_'), self.tokens.mark(at + 1)) {
                ("packed", b')' | b',' | b']') => asked.packed_to = Some(1),
                ("alignas" | "Alignas" | "align" | "aligned" | "builtin_align", b'(') => {
                    let operand = &self.tokens[at + 2..self.found.brackets.closer(at + 1)?];
                    asked.at_least = asked.at_least.max(Some(constant(operand)?.try_into().ok()?));
                }
                ("aligned", b')' | b',' | b']') | ("vector_size" | "ext_vector_type" | "mode", b'(') => return None,
                ("no_unique_address", _) => return None,
                _ => {}
            }
        }
        Some(asked)
    }

    /// Whether no attribute in `range` changes a layout.
    fn is_plain(&self, range: Range<usize>) -> bool {
        self.alignment(range).is_some_and(|asked| asked.at_least.is_none() && asked.packed_to.is_none())
    }

    fn enumerators(
        &mut self,
        range: Range<usize>,
        base: Range<usize>,
        scoped: Option<Name>,
        scope: &Scope,
    ) -> Vec<Name> {
        let (mut variants, mut last_written, mut count) = (Vec::new(), None, 0);
        for part in self.tokens.split_commas(range).into_iter().filter(|part| self.tokens.word_at(part.start)) {
            let name = Name::new_static(self.tokens.text(part.start));
            let value = match outer_tokens(self.tokens, part.clone()).find(|&at| self.tokens.mark(at) == b'=') {
                Some(equals) => {
                    (last_written, count) = (Some(name.clone()), 0);
                    EnumeratorValue::Written(equals + 1..part.end)
                }
                None => EnumeratorValue::Counted(last_written.clone(), count),
            };
            count += 1;
            variants.push(name.clone());
            let prefix = Prefix { start: part.start, scope, c_linkage: false, template_parameters: None };
            let shape = Shape::Enumerator { base: base.clone(), value };
            let declared = self.declare(name, part.start, part.end, &prefix, shape);
            declared.owner = scoped.clone().or(declared.owner.take());
        }
        variants
    }

    /// Declares the variables, fields or aliases of `range`. `defined` is a type that it defines on the way.
    pub(super) fn variables(
        &mut self,
        range: Range<usize>,
        defined: Option<(Name, Range<usize>)>,
        prefix: &Prefix,
        mut members: Option<&mut Members>,
    ) {
        let tokens = self.tokens;
        let mut specifiers = defined.as_ref().map(|(_, definition)| range.start..definition.start);
        let first = defined.as_ref().map_or(range.start, |(_, definition)| definition.end.min(range.end));
        for part in tokens.split_commas(first..range.end) {
            let Some((name_at, end)) = self.declarator_name(part.clone()) else { continue };
            let is_marker = |at: &usize| matches!(tokens.text(*at), "*" | "&" | "&&" | "(");
            let is_operand = |at: usize| at > 0 && matches!(tokens.text(at - 1), "decltype" | "typeof" | "__typeof__");
            let own = outer_tokens(tokens, part.start..name_at).filter(|&at| !is_operand(at)).find(is_marker);
            let start = if specifiers.is_some() { part.start } else { own.unwrap_or(name_at) };
            let specifiers = specifiers.get_or_insert(part.start..start).clone();
            let says = |word| specifiers.clone().any(|at| tokens.text(at) == word);
            let name = Name::new_static(tokens.text(name_at));
            let defined_type = defined.as_ref().map(|(name, _)| name.clone());
            let is_itself = defined_type.as_ref() == Some(&name) || {
                let tag = specifiers.end.saturating_sub(1);
                start == name_at && tag > 0 && tokens.text(tag) == name && words::is_class_key(tokens.text(tag - 1))
            };
            let (is_alias, is_static, is_friend) = (says("typedef"), says("static"), says("friend"));
            let untyped = specifiers.is_empty() && defined.is_none();
            let align = self.alignment(specifiers.clone()).zip(self.alignment(start..end));
            let opaque = match align {
                _ if is_alias && defined.is_some() => !self.is_plain(name_at..end),
                _ if is_alias => !self.is_plain(specifiers.clone()) || !self.is_plain(start..end),
                Some((shared, own)) => shared.packed_to.or(own.packed_to).is_some() && defined.is_none(),
                None => members.is_some(),
            };
            let declarator = Declarator {
                specifiers,
                defined_type,
                tokens: start..end,
                name_at,
                initializer: end..part.end,
                opaque,
            };
            match members.as_deref_mut() {
                _ if is_friend || (is_alias && is_itself) => {}
                _ if is_alias => drop(self.declare(name, name_at, range.end + 1, prefix, Shape::Alias(declarator))),
                Some(members) if !is_static => {
                    if members.alternative || !tokens[name_at].has(Flag::Alternative) {
                        members.record.opaque |= untyped || tokens.mark(end) == b':' || align.is_none();
                        let align = align.and_then(|(shared, own)| shared.at_least.max(own.at_least));
                        members.record.fields.push(Member { declarator, align });
                    }
                }
                _ if untyped || (start > 0 && tokens.is(start - 1, Symbol::SCOPE)) => {}
                _ => drop(self.declare(name, name_at, range.end + 1, prefix, Shape::Variable(declarator))),
            }
        }
    }

    /// `(*name)`, `(&name)`, or with a calling convention `(WINAPI *name)(..)`.
    fn opens_pointer(&self, open: usize) -> bool {
        let tokens = self.tokens;
        matches!(tokens.mark(open + 1), b'*' | b'&')
            || tokens.word_at(open + 1)
                && tokens.mark(open + 2) == b'*'
                && self.found.brackets.closer(open).is_some_and(|close| tokens.mark(close + 1) == b'(')
    }

    /// Where a declarator's name is, and where the declarator ends.
    fn declarator_name(&self, part: Range<usize>) -> Option<(usize, usize)> {
        let (mut name, mut settled) = (None, false);
        for at in outer_tokens(self.tokens, part.clone()) {
            let after_name = name.is_some_and(|name| name + 1 == at);
            match self.tokens.text(at) {
                "=" | "{" | ":" => return Some((name?, at)),
                _ if settled => {}
                "(" if self.opens_pointer(at) => {
                    let inside = at + 1..self.found.brackets.closer(at)?;
                    name = outer_tokens(self.tokens, inside).filter(|&at| self.tokens.word_at(at)).last();
                    settled = true;
                }
                "(" if after_name && !self.opens_parameters(at) => return Some((name?, at)),
                "(" if after_name => settled = true,
                word if self.tokens.word_at(at) && !words::is_reserved(word) => name = Some(at),
                _ => {}
            }
        }
        Some((name?, part.end))
    }
}
