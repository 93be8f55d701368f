//! What a call does with device data: a library's by its name, and one of the project's by its callee's effects.

use super::values::Taint;
use super::walk::{Context, Walk};
use super::{Destination, Effect, Source};
use crate::analysis::facts::prelude::*;

impl Walk<'_> {
    pub fn call(&mut self, call: &Call, span: Span, context: Context) {
        match (&call.target, &call.args[..]) {
            (Target::Function(_) | Target::OneOf(_), _) if !call.is_followed => {
                call.callees().iter().for_each(|&callee| self.enter(callee, call, span, context))
            }
            (Target::Method(name), [receiver, given @ ..]) if self.taints.names.holders.is_type(&receiver.ty) => {
                if ["write", "set", "store", "copy_from", "fill", "put"].iter().any(|prefix| name.starts_with(prefix)) {
                    let taints =
                        context.control.into_iter().chain(given.iter().filter_map(|value| self.taints.of(value)));
                    self.report(Taint::first(taints), Destination::MappedWrite, span);
                }
            }
            _ if call.seems_gpu_work => self.operation(Operation::Work, &call.args, span),
            (Target::Method(name), [list, ..]) if let Some(taint) = self.selection(name, list, span, context) => {
                let changed = if matches!(call.result.kind(), Kind::List(_)) { &call.result } else { list.buffer() };
                self.write(changed, taint);
                self.taints.selections.extend((!name.starts_with("sort")).then(|| changed.key()));
                self.taints.renew();
            }
            _ => with_stack(|| self.body(&call.events, context)),
        }
    }

    /// The taint that a method of `list` gives by letting device data choose or order the elements.
    fn selection(&self, method: &str, list: &Value, span: Span, context: Context) -> Option<Taint> {
        match method {
            "push" | "push_back" | "emplace_back" => context.control.filter(|_| matches!(list.kind(), Kind::List(_))),
            "collect" | "map" | "copied" | "cloned" => {
                self.taints.of(list).filter(|_| self.taints.selections.contains(&list.key()))
            }
            _ if matches!(method, "filter" | "retain" | "take_while" | "skip_while") || method.starts_with("sort") => {
                Some(self.taints.of_elements(list).filter(|_| !list.ty.is_number())?.computed(span))
            }
            _ => None,
        }
    }

    fn enter(&mut self, callee: ItemId, call: &Call, span: Span, context: Context) {
        let (trips, names) = (self.trips, self.taints.names);
        if !trips.resolver.is_defined(callee) {
            return;
        }
        // Each source, with the data that it stands for here. The callee's own reads stand for themselves.
        let mut sources = Vec::new();
        for (index, arg) in
            call.args.iter().enumerate().filter(|(_, arg)| self.taints.may_hold_data(arg) && !self.is_size(arg))
        {
            match self.taints.of_elements(arg).filter(|_| self.taints.is_mapped(arg)) {
                Some(_) if names.holders.is_type(&arg.ty) && *self.taints.source == Source::Device => {}
                Some(_) => sources.push((Source::Mapped(index), None)),
                None => sources.extend(
                    self.taints
                        .parts_of(arg)
                        .into_iter()
                        .map(|(field, taint)| (Source::Parameter(index, field), Some(taint))),
                ),
            }
        }
        sources.extend(
            context.control.filter(|_| names.reach.contains(&callee)).map(|taint| (Source::Control, Some(taint))),
        );
        let may_read = match self.taints.source {
            Source::Device => trips.resolver.may_reach(callee, Reach::Readback) || names.reach.contains(&callee),
            Source::Place((owner, field)) => {
                field.is_empty()
                    || call
                        .args
                        .iter()
                        .any(|arg| arg.owner().is_some_and(|its| its == *owner || trips.resolver.holds(its, *owner)))
            }
            _ => false,
        };
        sources.extend((may_read && trips.hands_on(names, callee)).then(|| (self.taints.source.clone(), None)));
        let mut results = std::collections::BTreeMap::<_, Taint>::new();
        for (source, given) in sources {
            // What a callee does with its own reads is reported when it is walked for itself.
            let is_own = matches!(source, Source::Device | Source::Place(_));
            let here = |taint: Taint, target: &Value| match given {
                Some(given) => given.then(taint),
                None if taint.may_be_raw => Taint { source: target.key(), read: span, ..taint },
                None => taint,
            };
            for effect in (self.of_callee)(callee, source) {
                match effect {
                    Effect::Returns(field, taint) => {
                        let taint = here(taint, &call.result);
                        results.entry(field).and_modify(|known| *known = known.or(taint)).or_insert(taint);
                    }
                    Effect::Lends => {
                        self.taints.mapped.insert(call.result.buffer().key());
                        self.taints.renew();
                    }
                    Effect::Writes(index, field, taint) if let Some(arg) = call.args.get(index) => {
                        match self.taints.is_mapped(arg) {
                            true => self.report(Some(here(taint, arg)), Destination::MappedWrite, span),
                            false => self.write_part(arg.buffer(), field.as_ref(), here(taint, arg.buffer())),
                        }
                    }
                    Effect::Stores(place, taint) if !is_own => {
                        _ = self.effects.insert(Effect::Stores(place, here(taint, &call.result)))
                    }
                    Effect::Sends(taint, destination, end) if !is_own => {
                        // The call of a helper that only writes the data says more than the line inside it.
                        let is_plain = taint.computation.is_none()
                            && matches!(destination, Destination::Upload | Destination::MappedWrite);
                        self.report(Some(here(taint, &call.result)), destination, if is_plain { span } else { end });
                    }
                    _ => {}
                }
            }
        }
        results.into_iter().for_each(|(field, taint)| self.write_part(&call.result, field.as_ref(), taint));
        let is_shared = |arg: &Value| matches!(arg.buffer().kind(), Kind::Memory(Space::Managed));
        if (!self.taints.has_device_run && !names.holders.users.is_empty() || call.args.iter().any(is_shared))
            && trips.graph.reaches(callee, Goal::Work)
        {
            self.run_device(&call.args, span);
        }
    }
}
