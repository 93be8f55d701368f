//! The methods of iterators and collections. An iterator is the list that it goes over.

use super::places::settled;
use super::prelude::*;
use crate::analysis::term::Measure;

impl<'a> Evaluator<'a> {
    pub(super) fn iterator_method(&mut self, call: &Invocation, receiver: &Value, span: Span) -> Option<Value> {
        let is_iterator = matches!(receiver.ty, Ty::Iterator(_));
        let element = receiver.ty.element();
        Some(match (call.name.as_str(), call.arg(0)) {
            (
                name @ ("iter" | "iter_mut" | "into_iter" | "par_iter" | "par_iter_mut" | "into_par_iter" | "values"
                | "values_mut" | "drain"),
                _,
            ) => {
                if name.ends_with("_mut") {
                    self.forget_numbers(receiver);
                }
                if name != "iter_mut" && self.is_buffer_wrapper(&receiver.ty) {
                    self.read_whole(receiver, span);
                }
                let is_map =
                    receiver.ty.name().is_some_and(|name| name.ends_with("Map")) && !name.starts_with("values");
                let over = match receiver.ty {
                    _ if is_map || name == "drain" => {
                        let over = self.made_from(call.how(None), vec![receiver.clone()], Ty::Unknown, span);
                        self.forget_numbers(receiver);
                        over
                    }
                    // The length is in the type, which is about to change.
                    _ if super::collections::has_only_length(&self.settle(receiver)) => {
                        let entries = self.entries_of(receiver);
                        self.list(entries, Ty::Unknown, span)
                    }
                    _ => self.settle(receiver),
                };
                over.typed(if is_map { Ty::Unknown } else { element }.iterator())
                    .lent(!name.starts_with("into") || receiver.borrowed)
            }
            ("chunks" | "chunks_mut" | "chunks_exact" | "chunks_exact_mut" | "windows", Some(_)) => {
                let round = self.made_from(How::Round, vec![receiver.clone()], Ty::USIZE, span);
                let chunk = Value::view(receiver, Some(round), settled(element).sequence(), span);
                self.list(vec![Entry::Many(chunk.clone())], chunk.ty.iterator(), span)
            }
            ("lines" | "split" | "split_whitespace" | "chars" | "keys" | "read_dir", _) => {
                let element = if receiver.ty == Ty::Text && call.name != "chars" { Ty::Text } else { Ty::Unknown };
                self.made_from(call.how(None), call.values(), element.iterator(), span)
            }
            ("map", Some(function))
                if is_iterator || matches!(receiver.ty, Ty::Sequence(_, Some(_))) && self.has_scalar_use(receiver) =>
            {
                let results = self.mapped(receiver, function, span);
                let mut ty = Ty::Unknown;
                results.iter().take(1).for_each(|entry| entry.each_value(&mut |value| ty = settled(value.ty)));
                self.as_long_as(receiver, results, if is_iterator { ty.iterator() } else { ty.sequence() }, span)
            }
            (_, _) if !is_iterator => return self.collection_method(call, receiver, span),
            ("copied" | "cloned", None) => receiver.clone().lent(false),
            ("collect" | "collect_vec" | "try_collect", None) => {
                let entries = self.entries_of(receiver).into_iter().map(|entry| match entry {
                    Entry::One(value, span) => Entry::One(value.unwrapped(), span),
                    other => other,
                });
                let entries = entries.collect();
                let ty = call
                    .type_args
                    .first()
                    .filter(|ty| ty.is_concrete())
                    .cloned()
                    .unwrap_or(settled(element).sequence());
                self.as_long_as(receiver, entries, ty, span)
            }
            ("chain", Some(other)) => {
                let entries = [self.entries_of(receiver), self.entries_of(other)].concat();
                self.list_from(Some(receiver), entries, receiver.ty, span)
            }
            ("enumerate", None) | ("zip", Some(_)) => self.paired(receiver, call.arg(0), span),
            (
                "rev" | "skip" | "take" | "step_by" | "flatten" | "cycle" | "filter" | "filter_entry" | "skip_while"
                | "take_while" | "inspect",
                test,
            ) => {
                let test = test.filter(|test| matches!(test.kind(), Kind::Closure(_)));
                let length = test.map(|test| {
                    let verdicts = self.for_each(receiver, test, span);
                    let verdicts = Entry::values(&verdicts).into_iter().cloned().collect();
                    (self.made_from(How::Passing, verdicts, Ty::USIZE, span), Measure::Elements)
                });
                let is_part = !matches!(call.name.as_str(), "rev" | "flatten" | "cycle" | "inspect");
                let mut entries =
                    if is_part { self.some_entries_of(receiver, span) } else { self.entries_of(receiver) };
                match call.name.as_str() {
                    "rev" if entries.iter().all(|entry| matches!(entry, Entry::One(..))) => entries.reverse(),
                    _ => entries = Entry::unordered(&entries),
                }
                entries.dedup_by(|a, b| matches!((a, b), (Entry::Many(a), Entry::Many(b)) if a.is(b)));
                // A filter of pairs may test their positions.
                let keeps_any = match call.name.as_str() {
                    "filter" => !matches!(Entry::values(&entries)[..], [pair] if matches!(pair.ty, Ty::Tuple(_))),
                    name => matches!(name, "rev" | "flatten"),
                };
                let taken = call.arg(0).filter(|most| call.name == "take" && most.int().is_some());
                let count = count_of(receiver).filter(|_| keeps_any).or(taken.cloned());
                let ty = if call.name == "flatten" { Ty::Unknown.iterator() } else { receiver.ty };
                self.list(entries, ty, span).measured(length).growing_with(count).lent(receiver.borrowed)
            }
            (name @ ("filter_map" | "flat_map" | "find_map" | "map_while"), Some(function)) => {
                let results = Entry::unordered(&self.for_each(receiver, function, span));
                let results = self.list(results, Ty::Unknown.iterator(), span).growing_with(count_of(receiver));
                self.note_probe(&results);
                match name {
                    "find_map" => self.element(&results, None, span),
                    "flat_map" => self.made_from(call.how(None), vec![results], Ty::Unknown.iterator(), span),
                    _ => results,
                }
            }
            ("find" | "min_by_key" | "max_by_key", Some(test)) => {
                self.for_each(receiver, test, span);
                self.any_element(receiver, span)
            }
            ("next" | "last" | "nth" | "peek", _) => self.any_element(receiver, span),
            (name @ ("for_each" | "try_for_each" | "any" | "all" | "position"), Some(function)) => {
                let results = self.for_each(receiver, function, span);
                let ty = match name {
                    "any" | "all" => Ty::BOOL,
                    "position" => Ty::USIZE,
                    _ => Ty::Unknown,
                };
                let results = self.list(results, Ty::Unknown, span);
                self.made_from(call.how(None), vec![results], ty, span)
            }
            ("fold" | "try_fold", Some(initial)) => {
                let (function, so_far) =
                    (call.arg(1)?, self.made_from(How::Varying, vec![initial.clone()], initial.ty, span));
                let so_far = self.linked(so_far, initial);
                let results =
                    self.each(receiver, &[], span, |this, element| this.apply(function, &[so_far.clone(), element]));
                let results = self.list(results, Ty::Unknown, span);
                let result = self.made_from(call.how(None), vec![results, so_far.clone()], so_far.ty, span);
                self.linked(result, &so_far)
            }
            ("sum" | "product" | "min" | "max", None) => {
                self.read_whole(receiver, span);
                let ty = call.type_args.first().cloned().unwrap_or(settled(element));
                Value::derived(call.how(None), vec![self.settle(receiver)], ty, span)
            }
            ("count" | "len", None) => Value::derived(How::Size, vec![receiver.clone()], Ty::USIZE, span),
            _ => return None,
        })
    }

    /// Whether `map` on this array is the array's and not that of an `Option` around it.
    fn has_scalar_use(&self, array: &Value) -> bool {
        array.wraps == 0 && matches!(array.kind(), Kind::List(_))
    }

    fn for_each(&mut self, over: &Value, function: &Value, span: Span) -> Vec<Entry> {
        let code = self.code_of(function);
        self.each(over, code.as_slice(), span, |this, element| match function.kind() {
            Kind::Constant(name) if matches!(name.as_str(), "ok" | "unwrap" | "into_path") => element,
            _ => this.apply(function, &[element]),
        })
    }

    /// The results of `map`. Trait objects differ in type and names give other kernels, so each of a few has its own run.
    fn mapped(&mut self, over: &Value, function: &Value, span: Span) -> Vec<Entry> {
        let over = self.settle(over);
        let may_name_kernels = |all: &[&Value]| {
            all.len() > 1
                && all.iter().all(|one| matches!(one.kind(), Kind::Text(..)))
                && !self.is_script
                && self.resolver.may_reach(self.function(), Reach::Gpu)
        };
        match (over.kind(), over.elements()) {
            (Kind::List(list), Some(all))
                if all.len() <= SHORT_LIST
                    && (over.ty.element().is_trait_object() || differ_in_type(&all) || may_name_kernels(&all)) =>
            {
                let each = |entry: &Entry| match entry {
                    Entry::One(element, written) => {
                        Entry::One(self.apply(function, std::slice::from_ref(element)), *written)
                    }
                    other => other.clone(),
                };
                list.entries.iter().map(each).collect()
            }
            _ => self.for_each(&over, function, span),
        }
    }

    /// A list with one entry for each element of `source`, whose length a caller may know.
    fn as_long_as(&mut self, source: &Value, entries: Vec<Entry>, ty: Ty, span: Span) -> Value {
        let whole = || (size_as_list(source, span), Measure::Elements);
        let length = source.length().cloned().or_else(|| source.is_param().then(whole));
        let count = if length.is_some() { source.grows_with().cloned() } else { count_of(source) };
        let list = self.list_from(Some(source), entries, ty, span);
        if matches!(ty, Ty::Named(_)) { list } else { list.measured(length).growing_with(count) }
    }

    fn any_element(&mut self, over: &Value, span: Span) -> Value {
        let position = self.opaque(Ty::USIZE, span);
        self.element(over, Some(position), span)
    }

    /// `zip`, or without `other` `enumerate`.
    fn paired(&mut self, over: &Value, other: Option<&Value>, span: Span) -> Value {
        let (ours, theirs) = (self.settle(over), other.map(|other| self.settle(other)));
        let known = ours.elements().and_then(|all| match &theirs {
            Some(theirs) => Some(all.into_iter().cloned().zip(theirs.elements()?.into_iter().cloned()).collect()),
            None => Some(
                (0..)
                    .zip(all)
                    .map(|(position, one)| (self.fresh(Kind::Int(position), Ty::USIZE, span), one.clone()))
                    .collect::<Vec<_>>(),
            ),
        });
        let pair = |this: &mut Self, (first, second): (Value, Value)| {
            this.tuple(vec![Argument::of(first), Argument::of(second)], span)
        };
        let entries = match known {
            Some(pairs) => pairs.into_iter().map(|parts| Entry::One(pair(self, parts), span)).collect(),
            None => {
                let element = self.rounds(&ours, span).element;
                let parts = match &theirs {
                    Some(theirs) => (element, self.rounds(theirs, span).element),
                    None => (self.made_from(How::Round, vec![ours.clone()], Ty::USIZE, span), element),
                };
                vec![Entry::Many(pair(self, parts))]
            }
        };
        self.list(entries, Ty::Unknown.iterator(), span).growing_with(count_of(&ours).filter(|_| other.is_none()))
    }

    fn collection_method(&mut self, call: &Invocation, receiver: &Value, span: Span) -> Option<Value> {
        let is_list = matches!(receiver.kind(), Kind::List(_));
        Some(match (call.name.as_str(), &call.args[..]) {
            ("len" | "size" | "length" | "capacity", []) | ("is_empty" | "empty", []) => {
                let length = self
                    .settle(receiver)
                    .elements()
                    .map(|all| all.len())
                    .filter(|_| matches!(receiver.ty, Ty::Sequence(..)) && call.name != "capacity");
                let ty = if call.name == "len" || self.is_c() || is_list { Ty::USIZE } else { Ty::Unknown };
                let length = match length {
                    Some(length) => self.fresh(Kind::Int(length as i128), ty, span),
                    None if ty.is_known() || call.name.ends_with("empty") => {
                        Value::derived(How::Size, vec![self.settle(receiver)], ty, span)
                    }
                    None => return None,
                };
                let zero = self.fresh(Kind::Int(0), Ty::USIZE, span);
                if call.name.ends_with("empty") { self.binary(BinaryOp::Eq, length, zero, span) } else { length }
            }
            ("push" | "push_back" | "emplace_back", [arg]) if receiver.ty != Ty::Text => {
                self.infer(&arg.value, &receiver.ty.element());
                let value = self.conform(arg.value.clone(), receiver.ty.element());
                self.add_entries(receiver, vec![Entry::One(value, arg.span)], call.span)
            }
            ("extend" | "extend_from_slice" | "append", [more]) if receiver.ty != Ty::Text => {
                let entries = self.entries_of(&more.value);
                self.add_entries(receiver, entries, call.span)
            }
            ("insert", [_, arg]) | ("resize", [_, arg]) | ("fill", [arg]) => {
                self.infer(&arg.value, &receiver.ty.element());
                self.add_entries(receiver, vec![Entry::Many(arg.value.clone())], call.span)
            }
            ("copy_from_slice" | "clone_from_slice", [source]) => {
                let element = self.any_element(&source.value, span);
                self.assign_element(receiver, None, element, call.span);
                self.forget(receiver);
                self.void(span)
            }
            ("truncate", [_]) if is_list && receiver.grows_with().is_some() => {
                self.forget(receiver);
                self.void(span)
            }
            ("clear", []) if is_list => {
                let empty = self.list(Vec::new(), receiver.ty, span);
                self.state.store(receiver.key(), receiver.clone(), empty);
                self.void(span)
            }
            ("get" | "get_mut" | "get_unchecked" | "get_unchecked_mut" | "at" | "remove", [index])
                if receiver.ty.is_known() || index.value.ty == Ty::Text || is_list =>
            {
                let element = self.index(receiver, index.value.clone(), span);
                if call.name == "remove" {
                    self.forget(receiver);
                }
                element.lent(!self.is_c() && call.name != "remove")
            }
            ("first" | "first_mut" | "front", []) if receiver.ty.is_known() => {
                let zero = self.fresh(Kind::Int(0), Ty::USIZE, span);
                self.element(receiver, Some(zero), span).lent(true)
            }
            ("last" | "last_mut" | "back" | "pop", []) if receiver.ty.is_known() => {
                let last = self.settle(receiver);
                let last = match last.kind() {
                    Kind::List(list) if let Some(Entry::One(value, _)) = list.entries.last() => value.clone(),
                    _ => self.any_element(receiver, span),
                };
                if call.name == "pop" {
                    self.forget(receiver);
                }
                last.lent(call.name != "pop")
            }
            (name, _) if is_list && (name.starts_with("sort") || matches!(name, "retain" | "dedup" | "reverse")) => {
                let entries = Entry::unordered(&self.entries_of(receiver));
                let shuffled = self.list_from(Some(receiver), entries, receiver.ty, span);
                self.state.store(receiver.key(), receiver.clone(), shuffled.clone());
                shuffled
            }
            (name, _)
                if is_list && name.ends_with("_mut") && (name.starts_with("split") || name.contains("chunks")) =>
            {
                self.forget_numbers(receiver);
                return None;
            }
            (
                "truncate" | "swap" | "swap_remove" | "insert" | "set_len" | "rotate_left" | "rotate_right"
                | "split_off",
                _,
            ) if is_list => {
                self.forget(receiver);
                self.append(receiver.key(), []).has_grown = true;
                return None;
            }
            _ => return None,
        })
    }

    fn add_entries(&mut self, list: &Value, entries: Vec<Entry>, span: Span) -> Value {
        let lists = list.alternatives();
        if lists.iter().all(|(_, one)| matches!(one.kind(), Kind::List(_))) {
            for (_, one) in &lists {
                self.append(one.key(), entries.iter().cloned()).has_grown = true;
            }
        } else {
            let mut values = Vec::new();
            entries.iter().for_each(|entry| entry.each_value(&mut |value| values.push(value.clone())));
            values.into_iter().for_each(|value| self.assign_element(list, None, value, span));
        }
        self.void(span)
    }
}

/// Only trait objects can.
fn differ_in_type(elements: &[&Value]) -> bool {
    let mut types = elements.iter().map(|one| &one.ty).filter(|ty| !matches!(ty, Ty::Unknown | Ty::Number(_)));
    types.next().is_some_and(|first| {
        types.any(|other| {
            std::mem::discriminant(other) != std::mem::discriminant(first)
                || other.is_concrete() && first.is_concrete() && other != first
        })
    })
}

/// How many elements a list that is made from all of `source` may have.
pub fn count_of(source: &Value) -> Option<Value> {
    match source.kind() {
        Kind::List(_) => source.grows_with().or(source.length().map(|(length, _)| length)).cloned(),
        Kind::Derived { .. } => Some(Value::derived(How::Size, vec![source.clone()], Ty::USIZE, source.span)),
        _ => Some(size_as_list(source, source.span)),
    }
}

/// The length of what an iterator goes over.
fn size_as_list(source: &Value, span: Span) -> Value {
    Value::derived(How::Size, vec![source.clone().typed(source.ty.element().sequence())], Ty::USIZE, span)
}
