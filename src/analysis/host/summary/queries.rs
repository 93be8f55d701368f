//! The questions that every fact asks of a summary.

use super::*;
use crate::analysis::memo::with_stack;
use crate::analysis::term::{How, Kind, Substitution};

impl Call {
    /// The functions of the project that it may reach.
    pub fn callees(&self) -> &[ItemId] {
        match &self.target {
            Target::Function(callee) => std::slice::from_ref(callee),
            Target::OneOf(all) => all,
            _ => &[],
        }
    }

    /// The name of the library's function or method that is called.
    pub fn library_name(&self) -> Option<&str> {
        match &self.target {
            Target::Library(path) => path.last().map(Name::as_str),
            Target::Method(name) => Some(name),
            _ => None,
        }
    }
}

impl Arm {
    /// One that has no condition and goes on.
    pub fn of(events: Vec<Event>, span: Span) -> Arm {
        Arm { span, guard: Guard::default(), events, leaves: None, gives_error: false, yields: Vec::new() }
    }
}

impl Leave {
    /// How a branch leaves, if none of its `arms` goes on: in the way that skips least.
    pub fn of_all(arms: &[Arm]) -> Option<Leave> {
        let ways = [Leave::Continue, Leave::Break, Leave::Return, Leave::Fail, Leave::Panic];
        ways.into_iter()
            .find(|way| arms.iter().any(|arm| arm.leaves == Some(*way)))
            .filter(|_| arms.iter().all(|arm| arm.leaves.is_some()))
    }
}

impl Loop {
    /// Each variable that the loop assigns, as a round finds it, with the values that the round gives it.
    pub fn carried(&self) -> impl Iterator<Item = (&Value, &[Value])> {
        self.varying.iter().filter_map(|value| match value.kind() {
            Kind::Derived { how: How::Varying, operands } => operands.split_first().filter(|(_, new)| !new.is_empty()),
            _ => None,
        })
    }
}

impl Event {
    pub fn call(&self) -> Option<&Call> {
        if let EventKind::Call(call) = &self.kind { Some(call) } else { None }
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let EventKind::Launch(launch) = &self.kind { Some(launch) } else { None }
    }

    pub fn branch(&self) -> Option<&Branch> {
        if let EventKind::Branch(branch) = &self.kind { Some(branch) } else { None }
    }

    /// The functions that it may call and whose events are not inside it.
    pub fn unfollowed_callees(&self) -> &[ItemId] {
        self.call().filter(|call| !call.is_followed).map_or(&[], Call::callees)
    }

    /// `None` unless it is a call of a GPU library, or seems to be.
    pub fn stream(&self) -> Option<Stream> {
        match &self.kind {
            EventKind::Launch(launch) => Some(launch.stream.clone()),
            EventKind::Copy(copy) => Some(copy.stream.clone()),
            EventKind::Alloc { stream, .. } | EventKind::Operation { stream, .. } => Some(stream.clone()),
            EventKind::Call(call) if call.seems_gpu_work => {
                Some(Stream::among(&call.args[usize::from(matches!(call.target, Target::Method(_)))..]))
            }
            _ => None,
        }
    }

    /// The buffer that an allocation gives, or a copy that makes its own destination.
    pub fn allocated(&self) -> Option<&Value> {
        match &self.kind {
            EventKind::Alloc { memory, .. } => Some(memory),
            EventKind::Copy(copy) if copy.to_span == self.span => copy.to.as_ref(),
            _ => None,
        }
    }

    /// What it writes out, and whether that goes to stderr.
    pub fn printed(&self) -> Option<(&Value, bool)> {
        let (name, args) = match &self.kind {
            EventKind::Macro { name, args } => (name, args),
            EventKind::Call(call) if let Target::Method(name) = &call.target => (name, &call.args),
            _ => return None,
        };
        let is = |stream: &Value, wanted: &str| stream.involves(|part| part.call_name() == Some(wanted));
        match (name.as_str(), &args[..]) {
            ("println" | "print", [text, ..]) => Some((text, false)),
            ("eprintln" | "eprint", [text, ..]) => Some((text, true)),
            ("writeln" | "write" | "write_all" | "write_fmt", [stream, text, ..]) => {
                [("stdout", false), ("stderr", true)]
                    .into_iter()
                    .find(|(name, _)| is(stream, name))
                    .map(|(_, it)| (text, it))
            }
            _ => None,
        }
    }

    /// Whether it is a loop with such an event somewhere inside.
    pub fn repeats(&self, mut test: impl FnMut(&Event) -> bool) -> bool {
        matches!(&self.kind, EventKind::Loop(repeat) if has(&repeat.events, &mut test))
    }

    /// The lists of events inside this one.
    pub fn children(&self) -> impl Iterator<Item = &[Event]> {
        let (arms, one): (&[Arm], _) = match &self.kind {
            EventKind::Branch(branch) => (&branch.arms, None),
            EventKind::Loop(repeat) => (&[], Some(&repeat.events[..])),
            EventKind::Call(call) => (&[], Some(&call.events[..])),
            _ => (&[], None),
        };
        arms.iter().map(|arm| &arm.events[..]).chain(one)
    }
}

/// What may turn up as an alternative of a choice once `value` is one: it, its own alternatives, or its fields.
pub fn choosable(value: &Value) -> Vec<Key> {
    let mut keys = Vec::new();
    value.walk(&mut |part| {
        keys.push(part.key());
        matches!(part.kind(), Kind::Choice(_) | Kind::List(_) | Kind::Record { .. })
    });
    keys
}

/// Visits every event at any depth, in order.
pub fn walk<'e>(events: &'e [Event], visit: &mut impl FnMut(&'e Event)) {
    for event in events {
        visit(event);
        event.children().filter(|inner| !inner.is_empty()).for_each(|inner| with_stack(|| walk(inner, visit)));
    }
}

impl Summary {
    /// The value's type, with an unsuffixed number's settled.
    pub fn type_of(&self, value: &Value) -> Ty {
        match value.ty {
            Ty::Number(default) => self.inferred.get(&value.key()).cloned().unwrap_or(Ty::Scalar(default)),
            _ => value.ty,
        }
    }

    /// Restates this summary's terms for `call`.
    pub fn at<'s>(&'s self, call: &'s Call) -> Substitution<'s> {
        let (bindings, renaming) =
            call.site.as_ref().map_or((&[][..], Renaming::NONE), |site| (&site.bindings, site.renaming));
        Substitution::new(self.function, &call.args, bindings, &self.inferred, renaming)
    }

    pub fn all_events(&self) -> Vec<&Event> {
        let mut all = Vec::new();
        walk(&self.events, &mut |event| all.push(event));
        all
    }

    /// The events that belong to the summarised function and not to a callee.
    pub fn own_events(&self) -> impl Iterator<Item = &Event> {
        self.all_events().into_iter().filter(|event| event.home == self.function)
    }
}

impl Stream {
    pub fn given(stream: Value) -> Stream {
        Stream::Given(stream.into())
    }

    pub fn among(operands: &[Value]) -> Stream {
        operands.iter().find(|operand| operand.ty.is_stream()).cloned().map_or(Stream::None, Stream::given)
    }
}

/// Whether any event, at any depth, passes `test`.
pub fn has(events: &[Event], test: &mut impl FnMut(&Event) -> bool) -> bool {
    events
        .iter()
        .any(|event| test(event) || event.children().any(|inner| !inner.is_empty() && with_stack(|| has(inner, test))))
}
