//! Host buffers that a graph has the address of, and that are gone when it is replayed.

use super::scope::Statement;
use super::timeline::{Region, Timeline};
use crate::analysis::facts::prelude::*;

/// Host memory that the running code owns.
struct Owned {
    name: String,
    function: ItemId,
    made: Span,
    life: Span,
    /// What keeps it alive by holding it; a scalar cannot be moved and keep its address.
    key: Option<Key>,
}

impl Timeline<'_> {
    /// The name of the copy's host buffer and where it is made, if it dies before a replay.
    pub fn dying_buffer(&self, at: usize, copy: &Copy, region: &Region) -> Option<(String, Span)> {
        let host = match self.captures.origin.direction_of(copy)? {
            Direction::HostToDevice | Direction::HostToHost => copy.from.as_ref()?,
            Direction::DeviceToHost => copy.to.as_ref()?,
            Direction::DeviceToDevice => return None,
        };
        // A caller's capture ends after this function has returned.
        let end = region.ends.last().copied();
        end.or(self.context.map(|_| 0))?;
        let replays: Vec<_> = self
            .replays()
            .filter(|&(replay, graph)| Some(replay) > end && region.gives(graph))
            .map(|(replay, _)| replay)
            .collect();
        let is_kept = || end.is_none() || region.graphs.iter().any(|&graph| self.escapes(graph));
        if let Some(free) = self.free_of(host.buffer(), at) {
            let is_early = replays.iter().any(|&replay| replay > free) || replays.is_empty() && is_kept();
            return is_early
                .then(|| (self.captures.project.sources.excerpt(copy.from_span), self.steps[free].event.span));
        }
        let owned = self.scalar_behind(host, at).or_else(|| self.buffer_behind(host.buffer(), at))?;
        let is_alive_at = |step: usize| {
            let is_in_life = |outer: usize| {
                let event = self.steps[outer].event;
                event.home == owned.function && owned.life.contains(event.span)
            };
            // A macro's body lies elsewhere, so nothing is known of it.
            let is_unplaced = |site: Span| !self.captures.project.item(owned.function).span.contains(site);
            self.path(step).any(is_in_life) || self.site_in(step, owned.function).is_some_and(is_unplaced)
        };
        let dies = !end.is_some_and(is_alive_at) || !replays.iter().all(|&replay| is_alive_at(replay)) || is_kept();
        (dies && !owned.key.is_some_and(|key| self.escapes(key))).then_some((owned.name, owned.made))
    }

    fn free_of(&self, buffer: &Value, after: usize) -> Option<usize> {
        let frees = |event: &Event| match &event.kind {
            EventKind::Operation { kind: Operation::Free, target: Some(it), .. } => it.buffer().key() == buffer.key(),
            _ => false,
        };
        (after..self.steps.len()).find(|&at| frees(self.steps[at].event) && !self.steps[at].follows_error)
    }

    /// The statement around `span`, in one of the functions that lead to the step.
    fn home_of(&self, span: Span, at: usize) -> Option<(ItemId, Statement<'_>)> {
        self.path(at)
            .map(|step| self.steps[step].event.home)
            .find_map(|function| Some((function, Statement::of(self.captures.project, function, span)?)))
    }

    /// The variable in `&variable`.
    fn scalar_behind(&self, host: &Value, at: usize) -> Option<Owned> {
        let mut address = host;
        while let Kind::View { base, .. } = address.kind() {
            address = base;
        }
        let Kind::Address(target) = address.kind() else { return None };
        let (function, home) =
            self.home_of(address.span, at).filter(|_| !matches!(target.buffer().kind(), Kind::List(_)))?;
        let mut variable = None;
        home.statement.walk(&mut |expr| {
            if let ExprKind::Unary(UnaryOp::Address | UnaryOp::Borrow | UnaryOp::BorrowMut, inner) = &expr.kind
                && let ExprKind::Local(local) = inner.kind
                && address.span.contains(expr.span)
            {
                variable = Some(home.body.local(local));
            }
        });
        let params = &self.captures.project.item(function).function()?.signature.get().params;
        let is_reference = |local: &Local| {
            let param = params.iter().find(|param| param.span.contains(local.span));
            matches!(param.map_or(&local.ty, |param| &param.ty), Type::Reference { .. })
        };
        let variable = variable.filter(|local| local.storage == Storage::Plain && !is_reference(local))?;
        let life = Statement::of(self.captures.project, function, variable.span)?.life();
        Some(Owned { name: variable.name.to_string(), function, made: variable.span, life, key: None })
    }

    /// An array, a vector or an allocation that one of the running functions has made.
    fn buffer_behind(&self, buffer: &Value, at: usize) -> Option<Owned> {
        let (function, home) = self.home_of(buffer.span, at)?;
        let is_owner = match buffer.kind() {
            Kind::List(_) => !home.is_static(buffer),
            Kind::Memory(_) => !matches!(buffer.ty, Ty::Pointer(_) | Ty::Unknown) || home.release().is_some(),
            Kind::Derived { how: How::Call { callee: None, name }, .. } => {
                matches!(name.as_str(), "vector" | "collect" | "to_le_bytes" | "to_ne_bytes")
            }
            Kind::Derived { how: How::Call { callee: Some(callee), .. }, .. } => {
                let result = &self.captures.project.item(*callee).function()?.signature.get().result;
                matches!(buffer.ty, Ty::Sequence(..)) && !matches!(result, Type::Reference { .. })
            }
            _ => false,
        };
        let is_leaked = home.may_leak();
        let is_upload = |step: usize| {
            home.statement.span.contains(self.steps[step].event.span)
                && self.steps[step].event.span != buffer.span
                && matches!(self.steps[step].event.kind, EventKind::Call(_) | EventKind::Copy(_))
        };
        let variable = home.variable().map(|local| home.body.local(local)).filter(|_| !self.path(at).any(is_upload));
        let (name, life) = match (variable, &home.statement.kind) {
            _ if !is_owner || is_leaked => return None,
            (Some(local), _) if local.storage != Storage::Plain => return None,
            (Some(local), _) => (local.name.to_string(), home.life()),
            (None, _) if self.path(at).any(is_upload) => {
                (self.captures.project.sources.excerpt(buffer.span), buffer.span)
            }
            (None, _) => return None,
        };
        Some(Owned { name, function, made: buffer.span, life, key: Some(buffer.key()) })
    }

    /// Whether the summarised function returns the value, or stores it where it outlives the function.
    fn escapes(&self, key: Key) -> bool {
        let is_outside = |place: &Value| {
            place.involves(|part| matches!(part.kind(), Kind::Param { .. } | Kind::Item(_) | Kind::Opaque))
        };
        holds(&self.summary.result, key)
            || self.steps.iter().any(|step| match &step.event.kind {
                EventKind::Store { place, value } => holds(value, key) && (is_outside(place) || !self.is_graph(key)),
                EventKind::Call(call) => !self.is_graph(key) && call.result.key() != key && holds(&call.result, key),
                _ => false,
            })
    }

    fn is_graph(&self, key: Key) -> bool {
        self.regions.iter().any(|region| region.graphs.contains(&key))
    }
}

/// Whether `whole` owns the value with this key, and is not just computed from it.
fn holds(whole: &Value, key: Key) -> bool {
    let mut found = false;
    whole.walk(&mut |part| {
        found |= part.key() == key;
        match part.kind() {
            Kind::Derived { how: How::Call { name, .. }, .. } => {
                !part.ty.is_number() && !name.to_lowercase().contains("launch")
            }
            kind => matches!(kind, Kind::Record { .. } | Kind::List(_) | Kind::Choice(_)),
        }
    });
    found
}
