//! Tells a race in the code's own names.

use super::races::{Access, Meeting, Race};
use super::schedule::Schedule;
use super::touches::{Mode, Touch};
use crate::analysis::facts::prelude::*;

impl Schedule<'_> {
    pub(super) fn race(&self, meeting: &Meeting) -> Race {
        let wait = self.pass.steps[meeting.later.step].apart_from(&self.pass.steps[meeting.start]);
        let (earlier, mut later) =
            (self.access(meeting.earlier, meeting.modes.0), self.access(meeting.later, meeting.modes.1));
        let name = |step: usize, stream: &Stream| match (self.stream(step), stream) {
            (_, Stream::Given(given)) if is_null(given) || given.made_at() == self.event(step).span => None,
            (Stream::Given(all), _) if matches!(handle_of(&all).kind(), Kind::Choice(_)) => {
                Some(self.name_of(handle_of(&all)))
            }
            (_, Stream::Given(given)) => Some(self.name_of(handle_of(given))),
            _ => None,
        };
        let mut streams = [
            name(self.lane_step(meeting.earlier.step, meeting.start), &meeting.streams[0]),
            name(meeting.later.step, &meeting.streams[1]),
        ];
        // Two structs may each have a field of one name.
        if let [Stream::Given(one), Stream::Given(other)] = &meeting.streams
            && let [Some(one), Some(other)] = [one, other].map(|stream| handle_of(stream).place())
            && streams[0] == streams[1]
            && one != other
        {
            let project = self.order.project;
            streams = [one, other].map(|(owner, field)| Some(format!("{}::{field}", project.declaration(owner).name)));
        }
        if meeting.later.is_host() {
            // Memory that no variable here holds is better known by how the device is given it.
            if later.buffer.ends_with(')') {
                let pointer = earlier.buffer.split(" as ").next().unwrap_or_default();
                later.buffer = pointer.trim_end_matches(".as_mut_ptr()").trim_end_matches(".as_ptr()").to_owned();
            }
            later.span = self.accessor_call(meeting.later).unwrap_or(later.span);
        }
        Race { earlier, later, streams, wait: (wait.span, wait.home), is_next_round: meeting.is_next_round }
    }

    /// A method of the buffer's own type stands for the access that it makes.
    fn accessor_call(&self, touch: &Touch) -> Option<Span> {
        let is_accessor = |call: &Call| {
            let is_wrapper = |ty: &Ty| {
                ty.definition().is_some() && (self.holders.is_type(ty) || self.order.resolver.is_buffer_like(ty))
            };
            call.args.first().is_some_and(|receiver| is_wrapper(&receiver.ty))
                && call.callees().iter().all(|&callee| !self.order.graph.reaches(callee, Goal::Gpu))
        };
        self.pass.steps[touch.step]
            .calls()
            .rev()
            .take_while(|(_, call)| is_accessor(call))
            .last()
            .map(|(event, _)| event.span)
    }

    /// With the struct or the list that holds it, since a helper has one name for the parts of them all.
    fn name_of(&self, part: &Value) -> String {
        let name = |value| name_of_value(self.order.project, value, self.maker_of(value));
        match part.kind() {
            // A newtype is known by its own name.
            Kind::Field { base, name: field, .. } if field == "0" && part.ty.is_stream() && base.owner().is_some() => {
                self.name_of(base)
            }
            Kind::Element { base, index: Some(index) }
                if matches!(base.kind(), Kind::Field { .. } | Kind::Element { .. }) =>
            {
                format!("{}[{}]", self.name_of(base), index.int().map_or("..".into(), |at| at.to_string()))
            }
            Kind::Field { base, name: field, .. }
                if matches!(base.kind(), Kind::Param { .. } | Kind::Field { .. } | Kind::Opaque)
                    && !name(base).contains([' ', '('])
                    && !matches!(name(base).as_str(), "self" | "this") =>
            {
                let is_arrow = matches!(base.ty, Ty::Pointer(_))
                    && self.order.project.language(self.pass.summary.function.unit) == Language::Cuda;
                format!("{}{}{field}", name(base), if is_arrow { "->" } else { "." })
            }
            Kind::Field { base, name: field, .. } if matches!(base.kind(), Kind::Element { index: Some(_), .. }) => {
                format!("{}.{field}", self.name_of(base))
            }
            // A callee has made it.
            Kind::Memory(_) | Kind::Derived { .. }
                if !self.order.project.item(self.pass.summary.function).span.contains(part.made_at())
                    && let Some(place) = self.place_of(part).filter(|place| !place.involves(|it| it.is(part))) =>
            {
                self.name_of(place)
            }
            _ => name(part),
        }
    }

    /// The C++ function that makes the stream, and has a variable for it. That of the pass, for any other value.
    fn maker_of(&self, value: &Value) -> ItemId {
        let streams = self.order.streams();
        let (project, makers) = (self.order.project, if streams.is_new(value) { &streams.makers[..] } else { &[] });
        let makes_it = |&maker: &ItemId| {
            project.language(maker.unit) == Language::Cuda && project.item(maker).span.contains(value.made_at())
        };
        makers.iter().copied().find(makes_it).unwrap_or(self.pass.summary.function)
    }

    pub fn access(&self, touch: &Touch, mode: Mode) -> Access {
        let (event, project) = (self.event(touch.step), self.order.project);
        let kernel = self.pass.variants(touch.step).first().map(|variant| variant.kernel);
        let work = match (&event.kind, kernel) {
            (_, Some(kernel)) => format!("the launch of `{}`", project.declaration(kernel).name),
            _ => name_of_work(self.order.linker, project, event),
        };
        // A choice has no name of its own.
        let is_written = touch.span != event.span || touch.is_host() && matches!(touch.buffer.kind(), Kind::Choice(_));
        let buffer = if is_written { project.sources.excerpt(touch.span) } else { self.name_of(&touch.buffer) };
        Access { span: self.pass.span_of(touch.step), work, kernel, mode, buffer }
    }
}
