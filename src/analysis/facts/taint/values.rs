//! Whether a host value stems from the device, and where the host first computed with it.

use super::MappedNames;
use super::{RoundTrips, Source};
use crate::analysis::facts::prelude::*;
use crate::analysis::resolve::vocabulary::is_arithmetic;

/// It sorts by its places first. The first of several is reported, and a key's order says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    pub read: Span,
    pub computation: Option<Span>,
    /// On some other path it is still as it was read, so a later computation is the first there.
    pub may_be_raw: bool,
    /// The buffer or the element that was read.
    pub source: Key,
}

impl Taint {
    pub fn read(source: &Value, read: Span) -> Taint {
        Taint { source: source.key(), read, computation: None, may_be_raw: true }
    }

    pub fn computed(self, at: Span) -> Taint {
        self.then(Taint { computation: Some(at), may_be_raw: false, ..self })
    }

    /// This data, once a function that it was given to has made `later` of it.
    pub fn then(self, later: Taint) -> Taint {
        if self.may_be_raw {
            Taint { computation: later.computation.or(self.computation), may_be_raw: later.may_be_raw, ..self }
        } else {
            self
        }
    }

    /// What holds of the result of a call that may give either.
    pub fn or(self, other: Taint) -> Taint {
        Taint { may_be_raw: self.may_be_raw || other.may_be_raw, ..Taint::first([self, other]).unwrap_or(self) }
    }

    /// The one with the earliest computation.
    pub fn first(all: impl IntoIterator<Item = Taint>) -> Option<Taint> {
        all.into_iter().reduce(|best, next| match (best.computation, next.computation) {
            (Some(ours), Some(theirs)) if ours.file == theirs.file && theirs.start < ours.start => next,
            (None, Some(_)) => next,
            _ => best,
        })
    }
}

/// What is known at one point of one summary.
pub struct Taints<'a> {
    trips: &'a RoundTrips<'a>,
    pub names: &'a MappedNames,
    /// What has been written into a buffer, a variable or a field.
    pub contents: FxHashMap<Key, Taint>,
    /// The subjects of tests that device data decides.
    pub tests: FxHashMap<Key, Taint>,
    pub source: &'a Source,
    /// The fields of each struct that are among the `contents`.
    pub fields: FxHashMap<Key, BTreeSet<Name>>,
    /// The lists whose length device data decides.
    pub selections: FxHashSet<Key>,
    pub sizes: Arc<super::sizes::Sizes>,
    /// The parameters that a caller gives mapped memory for.
    pub mapped: FxHashSet<Key>,
    /// Until then, mapped memory that this summary allocates holds only what the host put there.
    pub has_device_run: bool,
    /// What is taken to hold throughout.
    pub mode: Guard,
    /// The arms that are not taken. What they compute holds nothing, though a loop may carry it.
    skipped: Vec<Span>,
    /// What each term has come to since any of the above last changed.
    seen: std::cell::RefCell<Seen>,
}

type Seen = FxHashMap<(usize, bool), Option<Taint>>;

impl<'a> Taints<'a> {
    pub fn new(trips: &'a RoundTrips<'a>, names: &'a MappedNames, source: &'a Source) -> Self {
        let (contents, fields, tests, selections, sizes, mapped) = Default::default();
        Taints {
            trips,
            names,
            source,
            contents,
            tests,
            fields,
            selections,
            sizes,
            mapped,
            has_device_run: false,
            mode: Guard::default(),
            skipped: Vec::new(),
            seen: Default::default(),
        }
    }

    /// To be called after each change.
    pub fn renew(&mut self) {
        *self.seen.get_mut() = Seen::default();
    }

    pub fn skip(&mut self, arm: &Arm) {
        if !arm.yields.is_empty() && !self.skipped.contains(&arm.span) {
            self.skipped.push(arm.span);
            self.renew();
        }
    }

    pub fn is_mapped(&self, pointer: &Value) -> bool {
        self.mapped.contains(&pointer.buffer().key()) || self.names.holders.hold(self.trips.origin, pointer)
    }

    fn is_clean(&self) -> bool {
        self.contents.is_empty()
            && self.mapped.is_empty()
            && match self.source {
                Source::Device => self.names.holders.users.is_empty(),
                source => !matches!(source, Source::Place(_)),
            }
    }

    pub fn of(&self, value: &Value) -> Option<Taint> {
        if self.is_clean() { None } else { self.trace(value, &mut self.seen.borrow_mut()) }
    }

    pub fn may_hold_data(&self, value: &Value) -> bool {
        self.of_elements(value).is_some() || !self.fields.is_empty()
    }

    /// What is tainted of a value: single fields of a struct or a tuple, or of those in a list, or else all of it.
    pub fn parts_of(&self, value: &Value) -> Vec<(Option<Name>, Taint)> {
        if self.is_clean() {
            return Vec::new();
        }
        let (mut parts, mut inner, mut is_split) = (Vec::new(), Vec::new(), !self.contents.contains_key(&value.key()));
        let mut add = |name: Name, field: &Value| parts.extend(self.of(field).map(|taint| (Some(name), taint)));
        value.walk(&mut |one| {
            match one.kind() {
                Kind::Choice(_) => return true,
                Kind::Absent | Kind::Failure => {}
                Kind::Record { fields, .. } => fields.iter().for_each(|(name, field)| add(name.clone(), field)),
                Kind::List(_) if let (Ty::Tuple(_), Some(all)) = (&one.ty, one.elements()) => {
                    all.into_iter().enumerate().for_each(|(position, field)| add(position.to_string().into(), field))
                }
                _ if is_list_of_records(one.buffer()) && !self.contents.contains_key(&one.buffer().key()) => {
                    one.buffer().kind().each_part(&mut |element| inner.extend(self.parts_of(element)))
                }
                _ => is_split = false,
            }
            false
        });
        parts.append(&mut inner);
        parts.extend(self.written_fields(value).into_iter().map(|(name, taint)| (Some(name.clone()), taint)));
        let each = || value.alternatives().into_iter().filter_map(|(_, one)| self.of(&one));
        parts.extend((!is_split).then(|| self.of(value)).flatten().map(|whole| (None, each().fold(whole, Taint::or))));
        parts
    }

    /// The fields that have been written in a struct, or in the list that it is from or is.
    fn written_fields(&self, value: &Value) -> Vec<(&Name, Taint)> {
        let mut found = Vec::new();
        if self.fields.is_empty() {
            return found;
        }
        value.walk(&mut |whole| {
            let names = self.fields.get(&whole.key()).into_iter().flatten();
            found.extend(names.filter_map(|name| Some((name, *self.contents.get(&whole.field_key(None, name))?))));
            match whole.kind() {
                _ if whole.ty.is_number() => false,
                Kind::Derived { how: How::Call { name, callee: None }, .. } => is_conversion(name),
                Kind::Derived { how, .. } => matches!(how, How::Varying | How::Widened),
                Kind::List(_) => !matches!(whole.ty, Ty::Tuple(_)),
                kind => matches!(kind, Kind::Choice(_) | Kind::Element { .. } | Kind::View { .. } | Kind::Address(_)),
            }
        });
        found
    }

    /// The taint of a value whose bytes all go to the device, its fields included.
    pub fn of_bytes(&self, value: &Value) -> Option<Taint> {
        Taint::first(self.of(value).into_iter().chain(self.written_fields(value).into_iter().map(|(_, taint)| taint)))
    }

    /// The same, for a buffer whose elements are about to be used.
    pub fn of_elements(&self, buffer: &Value) -> Option<Taint> {
        self.of(buffer).or_else(|| self.mapped_read(buffer, buffer))
    }

    fn trace(&self, value: &Value, seen: &mut Seen) -> Option<Taint> {
        let identity = (value.address(), value.ty.is_number());
        if value.depth() > 0
            && let Some(known) = seen.get(&identity)
        {
            return *known;
        }
        let taint = match (self.contents.get(&value.key()), value.kind()) {
            _ if self.sizes.shapes.contains(&value.key()) => None,
            (Some(written), Kind::Derived { how: How::Varying, .. }) => {
                Taint::first(self.inherited(value, seen).into_iter().chain([*written]))
            }
            (Some(written), _) => Some(*written),
            (None, _) => with_stack(|| self.inherited(value, seen)),
        };
        seen.extend((value.depth() > 0).then_some((identity, taint)));
        taint
    }

    fn inherited(&self, value: &Value, seen: &mut Seen) -> Option<Taint> {
        let part = |whole: Taint| match whole.computation {
            None => Taint { source: value.key(), ..whole },
            Some(_) => whole,
        };
        let left_in_field = || {
            matches!(self.source, Source::Place(place) if value.place().as_ref() == Some(place))
                .then(|| Taint::read(value, value.span))
        };
        match value.kind() {
            Kind::Element { base, index } => {
                let index = index.as_ref().filter(|_| value.ty.is_number());
                let own = self.trace(base, seen).map(part).or_else(|| self.mapped_read(base, value));
                own.or_else(|| self.trace(index?, seen))
            }
            Kind::Field { base, name, .. }
                if let Some((_, taint)) = self.written_fields(base).into_iter().find(|(its, _)| *its == name) =>
            {
                Some(taint)
            }
            Kind::Field { base, .. } => left_in_field()
                .or_else(|| self.is_part_of_data(base, value).then(|| self.trace(base, seen)).flatten().map(part))
                .or_else(|| self.mapped_read(Some(base).filter(|base| matches!(base.ty, Ty::Pointer(_)))?, value)),
            Kind::Item(_) => left_in_field(),
            Kind::View { base, .. } | Kind::Address(base) => self.trace(base, seen),
            Kind::Choice(all) => {
                // Which of some calls has made a handle is no computation of it.
                let is_handle = |one: &Value| {
                    matches!(one.kind(), Kind::Derived { how: How::Call { .. }, .. }) && matches!(one.ty, Ty::Named(_))
                };
                let all = all.iter().filter(|(guard, _)| self.mode.allows(guard));
                let guarded = all.clone().filter(|(_, one)| !self.tests.is_empty() && !is_handle(one));
                let tests = guarded.flat_map(|(guard, _)| guard.iter());
                let deciding = tests.filter_map(|test| self.tests.get(&test.subject).copied());
                Taint::first(deciding.chain(all.filter_map(|(_, one)| self.trace(one, seen))))
            }
            Kind::List(_) | Kind::Record { .. } => {
                let mut parts = Vec::new();
                value.kind().each_part(&mut |part| parts.extend(self.trace(part, seen)));
                Taint::first(parts)
            }
            Kind::Derived { .. } if self.skipped.iter().any(|arm| arm.contains(value.made_at())) => None,
            Kind::Derived { how, operands } => self.derived(value, how, operands, seen),
            _ => None,
        }
    }

    fn derived(&self, value: &Value, how: &How, operands: &[Value], seen: &mut Seen) -> Option<Taint> {
        let mut any =
            |operands: &[Value]| Taint::first(operands.iter().filter_map(|operand| self.trace(operand, seen)));
        let computed = |taint: Taint| taint.computed(value.made_at());
        match how {
            How::Binary(BinaryOp::And | BinaryOp::Or)
            | How::Not
            | How::Varying
            | How::Widened
            | How::Range
            | How::Other => any(operands),
            How::Binary(_) | How::Negate | How::Passing | How::Matches(None | Some(PatternTest::OneOf(_))) => {
                any(operands).map(computed)
            }
            How::Size if operands.iter().any(|list| self.selections.contains(&list.key())) => any(operands),
            How::Size => {
                let (length, _) = operands.first()?.length()?;
                matches!(length.kind(), Kind::Derived { how: How::Passing, .. }).then(|| self.trace(length, seen))?
            }
            How::Call { name, callee: None } => {
                let receiver = operands.first()?;
                if is_arithmetic(name) {
                    any(operands).or_else(|| self.mapped_read(receiver, receiver)).map(computed)
                } else if self.names.holders.is_type(&receiver.ty) {
                    is_read(name).then(|| self.mapped_read(receiver, value))?
                } else {
                    is_conversion(name).then(|| any(operands))?
                }
            }
            _ => None,
        }
    }

    /// A struct that is more than numbers has settings and sizes too, so only its lists of numbers share its taint.
    fn is_part_of_data(&self, base: &Value, field: &Value) -> bool {
        let is_list = matches!(field.ty, Ty::Sequence(..) | Ty::Pointer(_) | Ty::Iterator(_));
        is_list || base.owner().is_none_or(|owner| self.trips.is_plain_record(owner))
    }

    fn mapped_read(&self, pointer: &Value, read: &Value) -> Option<Taint> {
        let is_host_data = matches!(pointer.buffer().kind(), Kind::Memory(_)) && !self.has_device_run;
        let is_source = if *self.source == Source::Device {
            self.is_mapped(pointer)
        } else {
            self.mapped.contains(&pointer.buffer().key())
        };
        (!is_host_data && is_source).then(|| Taint::read(read, read.span))
    }
}

fn is_list_of_records(value: &Value) -> bool {
    let is_record = |one: &Value| matches!(one.kind(), Kind::Record { .. }) || matches!(one.ty, Ty::Tuple(_));
    matches!(value.kind(), Kind::List(list) if Entry::values(&list.entries).into_iter().any(is_record))
}

/// One that gives the same data in another form.
fn is_conversion(name: &str) -> bool {
    let is_plain = matches!(
        name,
        "from"
            | "try_from"
            | "concat"
            | "flat_map"
            | "drain"
            | "get"
            | "first"
            | "last"
            | "next"
            | "pop"
            | "remove"
            | "begin"
    );
    is_plain
        || ["to_", "as_", "into_", "from_"].iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with("__") && name.contains('2')
        || matches!(name, "map" | "collect" | "cast" | "read_volatile" | "load" | "front" | "back")
}

/// A method of a mapped type whose source is not in the project.
fn is_read(name: &str) -> bool {
    ["read", "get", "load", "to_vec", "at"].iter().any(|prefix| name.starts_with(prefix)) && !name.contains("ptr")
}
