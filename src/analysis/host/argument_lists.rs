//! The lists that a launch takes its arguments from.

use super::prelude::*;
use super::summary::Passing;
use crate::analysis::resolve::vocabulary::is_padding;

/// A launch's arguments, and the age of the oldest frame that had a hand in them.
pub struct ArgumentList {
    pub entries: Vec<Entry>,
    pub passing: Passing,
    pub made_in: u32,
    /// It was put together over several statements.
    pub is_gradual: bool,
}

impl Evaluator<'_> {
    /// A raw call inside a wrapper gets the typed pushes that the wrapper was given, however it stores them.
    pub(super) fn enclosing_pushes(&mut self) -> Option<ArgumentList> {
        let mut given = self.stack.iter().skip(1).rev().flat_map(|activation| &activation.args);
        let list = given.find(|arg| self.has_typed_pushes(arg))?.clone();
        Some(self.argument_list(&list))
    }

    pub(super) fn argument_list(&mut self, given: &Value) -> ArgumentList {
        // The address of a pointer to the only argument is a list of one.
        if let Kind::Address(pointer) = given.kind()
            && self.state.is_lent_variable(pointer)
            && let pointer = self.state.at_place(pointer.clone())
            && matches!(pointer.kind(), Kind::Address(only) if !matches!(only.buffer().kind(), Kind::List(_)))
        {
            let (entries, made_in) = (vec![Entry::One(pointer.clone(), pointer.span)], self.counts.calls);
            return ArgumentList { entries, passing: Passing::Addresses, made_in, is_gradual: false };
        }
        let mut whole = given;
        loop {
            whole = match whole.kind() {
                Kind::View { base, offset: None } | Kind::Address(base) => base,
                // `args.as_raw()` and the like.
                Kind::Derived { how: How::Call { .. }, operands }
                    if let [only] = &operands[..]
                        && self.has_typed_pushes(only) =>
                {
                    only
                }
                _ => break,
            };
        }
        let whole = self.settle(&self.state.current(whole.clone()));
        let pushed = self.state.pushed(whole.key());
        // A parameter is older than any call.
        let age = if matches!(whole.kind(), Kind::Param { .. }) { 0 } else { self.counts.calls };
        let (more, made_in) = pushed.map_or((Vec::new(), age), |pushed| (pushed.entries.clone(), pushed.made_in));
        let is_gradual =
            pushed.is_some_and(|pushed| pushed.opened_in != self.counts.statements && !pushed.entries.is_empty());
        let is_pushed_to = pushed.is_some_and(|pushed| pushed.is_typed) || whole.ty.is_builder();
        match whole.kind() {
            Kind::List(list) => {
                let passing =
                    if matches!(whole.ty, Ty::Tuple(_) | Ty::Void) { Passing::Values } else { Passing::Addresses };
                let entries =
                    if passing == Passing::Values { list.entries.clone() } else { without_padding(&list.entries) };
                ArgumentList { entries, passing, made_in: list.made_in, is_gradual }
            }
            Kind::Null => ArgumentList {
                entries: vec![Entry::Many(whole.clone())],
                passing: Passing::Addresses,
                made_in,
                is_gradual,
            },
            Kind::Choice(_) if let Some(each) = self.unless_open(whole.key(), |this| this.argument_lists(&whole)) => {
                let (passing, made_in) =
                    each.first().map_or((Passing::Values, made_in), |(_, first)| (first.passing, first.made_in));
                ArgumentList {
                    entries: vec![Entry::Fork(each.into_iter().map(|(guard, list)| (guard, list.entries)).collect())],
                    passing,
                    made_in,
                    is_gradual,
                }
            }
            Kind::Builder { .. } => ArgumentList { entries: more, passing: Passing::Values, made_in, is_gradual },
            Kind::Record { .. } | Kind::Opaque | Kind::Derived { how: How::Call { callee: None, .. }, .. }
                if self.has_typed_pushes(&whole) =>
            {
                ArgumentList { entries: more, passing: Passing::Values, made_in, is_gradual }
            }
            _ => {
                let passing = if is_pushed_to { Passing::Values } else { Passing::Addresses };
                ArgumentList {
                    entries: std::iter::once(Entry::Many(whole.clone())).chain(more).collect(),
                    passing,
                    made_in,
                    is_gradual,
                }
            }
        }
    }

    fn argument_lists(&mut self, choice: &Value) -> Vec<(Guard, ArgumentList)> {
        choice.alternatives().into_iter().map(|(guard, one)| (guard, self.argument_list(&one))).collect()
    }

    /// The arguments in the buffer that the driver's `extra` list points to: typed pushes, or the fields of a struct.
    /// A struct comes with the size that the list states for it, if that is a constant.
    pub(super) fn packed_arguments(&mut self, extra: &Value) -> Option<(ArgumentList, Option<u64>)> {
        let extra = self.settle(&self.state.current(extra.buffer().clone()));
        let buffer = extra.nth(1)?.clone();
        let collects = |holder: &&Value| self.has_typed_pushes(holder) || self.resolver.is_argument_type(&holder.ty);
        if let Some(list) = buffer.holders().find(collects) {
            return Some((self.argument_list(list), None));
        }
        let whole = self.state.current(buffer.buffer().clone());
        let fields =
            self.resolver.fields_of(whole.ty.definition().filter(|_| matches!(buffer.kind(), Kind::Address(_)))?);
        let mut entries = Vec::new();
        for (position, field) in fields.iter().enumerate().filter(|(_, field)| !is_padding(&field.name)) {
            let ty = self.resolver.field_type(&whole.ty, None, &field.name);
            let value =
                self.member(&whole, &field.name, position).unwrap_or_else(|| self.opaque(Ty::Unknown, field.span));
            entries.push(Entry::One(value.typed(ty), field.span));
        }
        let bytes = match extra.nth(3).map(Value::kind) {
            Some(Kind::Address(size)) => self.state.at_place(size.clone()).int().and_then(|size| size.try_into().ok()),
            _ => None,
        };
        let list = ArgumentList { entries, passing: Passing::Values, made_in: self.counts.calls, is_gradual: false };
        (!list.entries.is_empty()).then_some((list, bytes))
    }

    /// The driver's node has three sizes for each `dim3` of the runtime's.
    pub(super) fn node_arguments(&mut self, node: &Value) -> Option<Value> {
        let is_drivers = node.buffer().ty.name().is_some_and(|name| name.starts_with("CUDA"));
        self.member(node, "kernelParams", if is_drivers { 8 } else { 4 })
    }

    /// A field of a struct that may have been initialised by position, as in C.
    pub(super) fn member(&mut self, whole: &Value, name: &str, position: usize) -> Option<Value> {
        let named = self.field(whole, None, &name.into(), whole.span);
        match named.kind() {
            Kind::Field { base, .. } if matches!(base.kind(), Kind::List(_)) => base.nth(position).cloned(),
            _ => Some(named),
        }
    }
}

/// A null address is no argument. In a table that a loop fills, none is known to be left.
fn without_padding(entries: &[Entry]) -> Vec<Entry> {
    let is_null = |entry: &Entry| matches!(entry, Entry::One(value, _) if matches!(value.kind(), Kind::Null));
    let mut kept = entries.to_vec();
    if entries.iter().any(|entry| matches!(entry, Entry::Many(_))) {
        kept.retain(|entry| !is_null(entry));
    }
    while kept.pop_if(|last| is_null(last)).is_some() {}
    kept
}
