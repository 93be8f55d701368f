//! Calls that a capture does not survive.

use super::callees::Mode;
use super::timeline::{Region, Timeline};
use super::{Captures, Chain};
use crate::analysis::facts::prelude::*;

#[derive(Clone)]
pub struct IllegalCall {
    pub span: Span,
    /// The call or the launch, as a sentence names it.
    pub work: String,
    pub offence: Offence,
    pub chain: Chain,
}

#[derive(Clone)]
pub enum Offence {
    Waits,
    Allocates,
    Frees,
    /// A blocking copy or fill.
    Blocks,
    UsesDefaultStream,
    /// With where the stream is written.
    CapturesDefaultStream(Span),
    /// With the buffer's name and where it is made.
    OutlivesBuffer(String, Span),
}

impl Captures<'_> {
    pub fn illegal_calls(&self) -> Vec<IllegalCall> {
        self.distinct(
            |root| &root.illegal_calls,
            |call| Key::of(call.span),
            |first, other| first.chain.join(&other.chain),
        )
    }

    /// `None` when the mode is unknown.
    fn is_relaxed(&self, mode: Option<&Value>) -> Option<bool> {
        let sources = self.origin.sources(mode?);
        let each = sources.iter().map(|(_, mode)| match mode.kind() {
            Kind::Constant(name) | Kind::Record { name, .. } => Some(name.to_lowercase().ends_with("relaxed")),
            _ => mode.int().map(|number| number == 2),
        });
        each.reduce(|one, other| Some(one? && other?))?
    }
}

impl Timeline<'_> {
    pub(super) fn illegal_calls(&self) -> Vec<IllegalCall> {
        let mut found = Vec::new();
        let mut add = |at: usize, region: &Region, offence| {
            let (event, chain) = (self.steps[at].event, self.chain(at, region));
            found.push(IllegalCall {
                span: event.span,
                work: name_of_work(self.captures.linker, self.captures.project, event),
                offence,
                chain,
            });
        };
        for region in self.regions.iter().filter(|region| self.is_refused(region)) {
            region
                .stream
                .into_iter()
                .for_each(|stream| add(region.begin, region, Offence::CapturesDefaultStream(stream.span)));
        }
        for (at, event, region) in self.captured().filter(|(.., region)| !self.is_refused(region)) {
            if let Some(offence) = self.offence(at, event, region).filter(|_| !self.is_excused(at, region)) {
                add(at, region, offence);
            }
        }
        found
    }

    /// Whether the capture is of the default stream, and so never begins.
    pub(super) fn is_refused(&self, region: &Region) -> bool {
        *region.is_refused.get_or_init(|| {
            self.context.is_none() && region.stream.is_some_and(|stream| self.captures.is_default_stream(stream))
        })
    }

    pub(super) fn mode_of(&self, region: &Region) -> Mode {
        let own = || Mode {
            is_strict: self.captures.is_relaxed(region.mode) == Some(false),
            is_blocking: !region.stream.is_some_and(|stream| self.captures.is_non_blocking(stream)),
        };
        self.context.map_or_else(|| *region.known_mode.get_or_init(own), |context| context.mode)
    }

    pub(super) fn is_excused(&self, at: usize, region: &Region) -> bool {
        self.context.is_some_and(|context| context.is_excused)
            || self.is_shielded(at, region)
            || self.is_for_first_run(at, region)
            || self.is_meant_to_fail(at)
    }

    fn offence(&self, at: usize, event: &Event, region: &Region) -> Option<Offence> {
        let captures = self.captures;
        let is_strict = || self.mode_of(region).is_strict;
        let is_blocking = || self.mode_of(region).is_blocking;
        // Old cudarc leaves the stream to the device, which may have one of its own.
        let is_c = captures.resolver.index.language(event.home) == Language::Cuda;
        match (&event.kind, &event.stream()?) {
            (EventKind::Operation { kind: Operation::Synchronize, call, target, .. }, _) => {
                let is_apart = |target: &Value| {
                    if is_event(call, target) {
                        !self.is_captured_event(target, at, region)
                    } else {
                        self.is_apart(target, at, region)
                    }
                };
                (!target.as_ref().is_some_and(is_apart) || is_strict()).then_some(Offence::Waits)
            }
            (EventKind::Alloc { .. }, Stream::None) => is_strict().then_some(Offence::Allocates),
            (EventKind::Operation { kind: Operation::Free, .. }, Stream::None) => is_strict().then_some(Offence::Frees),
            (EventKind::Copy(_) | EventKind::Operation { kind: Operation::Fill, .. }, Stream::None) => {
                is_blocking().then_some(Offence::Blocks)
            }
            (_, Stream::Omitted) if is_c && is_blocking() => Some(Offence::UsesDefaultStream),
            (_, Stream::Given(stream)) if is_null(stream) && is_blocking() => Some(Offence::UsesDefaultStream),
            (EventKind::Copy(copy), _) if self.is_recorded(at, region) => {
                self.dying_buffer(at, copy, region).map(|(name, span)| Offence::OutlivesBuffer(name, span))
            }
            _ => None,
        }
    }

    fn is_captured_event(&self, event: &Value, at: usize, region: &Region) -> bool {
        self.steps[region.begin..at].iter().any(|step| match &step.event.kind {
            EventKind::Operation { kind: Operation::Work, operands, result, .. } => {
                operands.iter().chain([result]).any(|value| value.key() == event.key())
            }
            EventKind::Call(call) if call.seems_gpu_work => {
                call.args.iter().chain([&call.result]).any(|value| value.key() == event.key())
            }
            _ => false,
        })
    }

    /// Whether a test wants the error: of this call, or of one that leads to it.
    fn is_meant_to_fail(&self, at: usize) -> bool {
        let (captures, test) = (self.captures, self.summary.function);
        let Some(body) = captures.project.body(test).filter(|_| captures.resolver.is_test(test)) else { return false };
        let sites: Vec<_> = self.path(at).map(|step| self.steps[step].event.span).collect();
        let leads_here = |expr: &Expr| sites.iter().any(|&site| expr.span.contains(site));
        let (mut results, mut is_wanted) = (Vec::new(), false);
        body.value.walk(&mut |expr| match &expr.kind {
            ExprKind::Let(it)
                if let (Pattern::Bind(result), Some(value)) = (&it.pattern, &it.value)
                    && leads_here(value) =>
            {
                results.push(*result)
            }
            ExprKind::Method(call) if matches!(call.name.as_str(), "is_err" | "unwrap_err" | "expect_err") => {
                let is_result = matches!(call.receiver.kind, ExprKind::Local(local) if results.contains(&local));
                is_wanted |= is_result || leads_here(&call.receiver);
            }
            _ => {}
        });
        is_wanted || captures.project.item(test).function().is_some_and(|function| function.marks.should_panic)
    }

    /// Whether a counter or a flag lets it happen only at first, which a run before the capture takes care of.
    fn is_for_first_run(&self, at: usize, region: &Region) -> bool {
        let is_one_shot = |name: &str| matches!(name, "swap" | "fetch_add" | "compare_exchange");
        let counts = |part: &Value| part.call_name().is_some_and(is_one_shot);
        self.path(at).take_while(|&step| step > region.begin).any(|step| match &self.steps[step].event.kind {
            EventKind::Branch(branch) => branch.condition.involves(counts),
            _ => false,
        })
    }

    /// Whether its function has returned already if it found the stream capturing.
    fn is_shielded(&self, at: usize, region: &Region) -> bool {
        self.shields.iter().any(|&shield| {
            (region.begin..at).contains(&shield) && self.steps_of(self.call_around(shield)).contains(&at)
        })
    }
}

fn is_event(call: &str, target: &Value) -> bool {
    call.contains("Event")
        || target.ty.name().is_some_and(|name| name.ends_with("vent"))
        || target.call_name().is_some_and(|name| name.ends_with("_event"))
}
