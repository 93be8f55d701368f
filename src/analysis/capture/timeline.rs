//! A trace as a list of steps, each of which knows whether a stream is being captured.

use super::{Chain, failure, guards};
use crate::analysis::Analysis;
use crate::analysis::trace::{Branch, BranchKind, Event, EventKind, Leave, Target, Trace, Variable};
use crate::analysis::value::{Guard, How, Key, Kind, Value};
use crate::model::api::CapturePhase;
use crate::model::*;
use std::ops::Range;
use std::rc::Rc;

pub struct Timeline<'t> {
    pub analysis: &'t Analysis<'t>,
    pub trace: &'t Trace,
    /// An event comes before those inside it.
    pub steps: Vec<Step<'t>>,
    pub regions: Vec<Region<'t>>,
    /// The function returns with a stream still capturing.
    pub is_left_open: bool,
}

pub struct Step<'t> {
    pub event: &'t Event,
    pub parent: Option<usize>,

    /// The position after the last step inside it.
    pub end: usize,
    /// The latest capture that is open when it starts.
    pub region: Option<usize>,
    /// What holds whenever it is reached.
    pub known: Rc<Guard>,
    /// It is only reached once something has failed, or once the code has asked whether it is being captured.
    pub follows_error: bool,
}

/// From one begin call to its end calls.
pub struct Region<'t> {
    pub begin: usize,
    pub stream: Option<&'t Value>,
    pub mode: Option<&'t Value>,
    pub status: &'t Value,
    pub variables: &'t [Variable],
    pub ends: Vec<usize>,
    /// What its end calls give.
    pub graphs: Vec<Key>,
    /// The calls in which it is ended when nothing fails; `None` is the traced function.
    pub ended_in: Vec<Option<usize>>,
    /// The call that made the drop guard which ends it, and the code that the guard lives through.
    pub guard: Option<(usize, Span)>,
}

/// What is so on one path.
#[derive(Clone, Default)]
struct Flow {
    open: Vec<usize>,
    ended: Vec<usize>,
    known: Rc<Guard>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    parent: Option<usize>,
    follows_error: bool,
}

impl<'t> Timeline<'t> {
    pub fn of(analysis: &'t Analysis<'t>, trace: &'t Trace) -> Self {
        let mut timeline = Timeline { analysis, trace, steps: Vec::new(), regions: Vec::new(), is_left_open: false };
        timeline.is_left_open = !timeline.add_call(&trace.events, Place::default(), Flow::default()).open.is_empty();
        timeline
    }

    fn add_call(&mut self, events: &'t [Event], place: Place, mut flow: Flow) -> Flow {
        let (before, mut returns) = (flow.clone(), Vec::new());
        self.add_all(events, place, &mut flow, &mut returns);
        returns.push(flow);
        let mut flow = Flow { known: before.known, ..joined(returns) };
        let is_inside = |call: usize| place.parent.is_none_or(|parent| parent < call);
        self.drop_guards(&mut flow, |call, _| is_inside(call));
        for &region in flow.ended.iter().filter(|region| !before.ended.contains(region)) {
            self.regions[region].ended_in.push(place.parent);
        }
        flow
    }

    fn add_all(&mut self, events: &'t [Event], place: Place, flow: &mut Flow, returns: &mut Vec<Flow>) {
        for event in events {
            let home = self.analysis.project.item(event.home).span;
            self.drop_guards(flow, |_, life| {
                home.contains(life) && home.contains(event.span) && event.span.start >= life.end
            });
            let (at, Place { parent, follows_error }) = (self.steps.len(), place);
            let (region, known) = (flow.open.last().copied(), flow.known.clone());
            self.steps.push(Step { event, parent, end: at + 1, region, known, follows_error });
            let inside = Place { parent: Some(at), follows_error };
            match &event.kind {
                EventKind::Capture { phase: CapturePhase::Begin, stream, mode, graph, variables } => {
                    flow.open.push(self.regions.len());
                    let (stream, mode) = (stream.as_ref(), mode.as_ref());
                    let (ends, graphs, ended_in) = Default::default();
                    self.regions.push(Region {
                        begin: at,
                        stream,
                        mode,
                        status: graph,
                        variables,
                        ends,
                        graphs,
                        ended_in,
                        guard: None,
                    });
                }
                EventKind::Capture { stream, graph, .. } => self.end(at, stream.as_ref(), graph, flow),
                EventKind::Operation { result, .. } if self.may_end_unseen(result) => self.end(at, None, result, flow),
                EventKind::Branch(branch) => self.add_branch(branch, inside, flow, returns),
                EventKind::Loop(repeat) => {
                    let known = flow.known.clone();
                    self.add_all(&repeat.events, inside, flow, returns);
                    flow.known = known;
                }
                EventKind::Call(call) => {
                    *flow = self.add_call(&call.events, inside, flow.clone());
                    for &region in &flow.open {
                        if self.regions[region].begin > at {
                            self.regions[region].guard =
                                guards::life_of_guard(self.analysis, event, call).map(|life| (at, life));
                        }
                    }
                }
                _ => {}
            }
            self.steps[at].end = self.steps.len();
        }
    }

    fn add_branch(&mut self, branch: &'t Branch, inside: Place, flow: &mut Flow, returns: &mut Vec<Flow>) {
        let Some(at) = inside.parent else { return };
        if branch.kind == BranchKind::CompileTime && branch.arms.iter().all(|arm| arm.guard.0.is_empty()) {
            // A constant turns it off, so it is no part of any capture but one of its own.
            branch.arms.iter().for_each(|arm| drop(self.add_call(&arm.events, inside, Flow::default())));
            return;
        }
        let is_careful = !flow.open.is_empty() && self.asks_about_capture(branch);
        let (mut going_on, mut cut_short) = (Vec::new(), Vec::new());
        for arm in &branch.arms {
            let known = flow.known.and(&arm.guard).map_or_else(|| flow.known.clone(), Rc::new);
            let mut inner = Flow { known, ..flow.clone() };
            let is_error = failure::is_error_arm(self.analysis, self.steps[at].event, branch, arm);
            inner.open.retain(|&region| {
                let has_not_begun = is_error && self.tests_begin(at, branch, region);
                self.steps[self.regions[region].begin].known.allows(&arm.guard) && !has_not_begun
            });
            let follows_error = inside.follows_error || is_error || is_careful;
            self.add_all(&arm.events, Place { follows_error, ..inside }, &mut inner, returns);
            match arm.leaves {
                None if !arm.gives_error => going_on.push(inner),
                Some(Leave::Return) if !is_error => returns.push(inner),
                Some(Leave::Round) if !is_error => cut_short.push(inner),
                _ => {}
            }
        }
        if going_on.is_empty() {
            going_on = cut_short;
        }
        if !going_on.is_empty() {
            *flow = joined(going_on);
        }
    }

    fn end(&mut self, at: usize, stream: Option<&Value>, graph: &Value, flow: &mut Flow) {
        let is_same = |&region: &usize| self.regions[region].stream.map(Value::key) == stream.map(Value::key);
        let Some(position) = flow.open.iter().rposition(is_same).or(flow.open.len().checked_sub(1)) else { return };
        let region = flow.open.remove(position);
        flow.ended.push(region);
        self.regions[region].ends.push(at);
        self.regions[region].graphs.push(graph.key());
    }

    fn drop_guards(&self, flow: &mut Flow, is_over: impl Fn(usize, Span) -> bool) {
        flow.open.retain(|&region| !self.regions[region].guard.is_some_and(|(call, life)| is_over(call, life)));
    }

    /// Whether this is the result of a helper that was not followed and that ends captures.
    fn may_end_unseen(&self, result: &Value) -> bool {
        let Kind::Derived { how: How::Call { callee: Some(callee), .. }, .. } = result.kind() else { return false };
        self.analysis.capture_enders().contains_key(callee) && !self.analysis.may_begin_capture(*callee)
    }

    fn tests_begin(&self, at: usize, branch: &Branch, region: usize) -> bool {
        let region = &self.regions[region];
        let is_status = |value: &Value| value.key() == region.status.key();
        let is_in_condition = |step: usize| branch.condition_span.contains(self.steps[step].event.span);
        !self.encloses(at, region.begin)
            && (self.path(region.begin).any(is_in_condition) || branch.condition.involves(is_status))
    }

    /// Code that asks whether the stream is capturing is taken to do the right thing either way.
    pub fn asks_about_capture(&self, branch: &Branch) -> bool {
        let is_question = |name: &str| {
            let name = name.to_lowercase().replace('_', "").replace("begincapture", "");
            ["iscapturing", "capturestatus", "incapture"].iter().any(|words| name.contains(words))
        };
        let mut is_asked = is_question(self.text(branch.condition_span));
        branch.condition.walk(&mut |part| match part.kind() {
            Kind::Derived { how: How::Call { name, .. }, .. } | Kind::Constant(name) => {
                is_asked |= is_question(name);
                false
            }
            kind => matches!(kind, Kind::Derived { .. }),
        });
        is_asked
    }

    pub fn text(&self, span: Span) -> &'t str {
        self.analysis.project.sources.text(span)
    }

    /// The part of a branch or a loop that comes before its body.
    pub fn head(&self, whole: Span, condition: Option<Span>) -> Span {
        let text = self.text(whole);
        let first_line = text[..text.find(['{', '\n']).unwrap_or(text.len())].trim_end();
        let end = match condition.filter(|&condition| whole.contains(condition)) {
            Some(condition) => {
                condition.end + u32::from(self.text(Span { start: condition.end, ..whole }).starts_with(')'))
            }
            None => whole.start + first_line.len() as u32,
        };
        Span { end, ..whole }
    }

    /// The step, and then those that it is inside.
    pub fn path(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&step| self.steps[step].parent)
    }

    pub fn inside(&self, at: usize) -> Range<usize> {
        at + 1..self.steps[at].end
    }

    pub fn encloses(&self, outer: usize, inner: usize) -> bool {
        (outer..self.steps[outer].end).contains(&inner)
    }

    /// The steps of a call, or with `None` of the traced function.
    pub fn steps_of(&self, call: Option<usize>) -> Range<usize> {
        call.map_or(0..self.steps.len(), |call| self.inside(call))
    }

    /// The innermost call that the step is inside.
    pub fn call_around(&self, at: usize) -> Option<usize> {
        self.path(at).skip(1).find(|&step| matches!(self.steps[step].event.kind, EventKind::Call(_)))
    }

    /// Where `function`'s own code leads to the step.
    pub fn site_in(&self, at: usize, function: ItemId) -> Option<Span> {
        self.path(at).map(|step| self.steps[step].event).find(|event| event.home == function).map(|event| event.span)
    }

    /// The steps that are captured when nothing fails, each with its region.
    pub fn captured(&self) -> impl Iterator<Item = (usize, &'t Event, &Region<'t>)> {
        let steps = self.steps.iter().enumerate().filter(|(_, step)| !step.follows_error);
        steps.filter_map(|(at, step)| Some((at, step.event, &self.regions[step.region?])))
    }

    pub fn chain(&self, at: usize, region: &Region) -> Chain {
        let to_begin = self.path(region.begin).filter(|&step| !self.encloses(step, at));
        let mut steps: Vec<_> = self.path(at).skip(1).chain(to_begin).collect();
        steps.sort_unstable();
        let calls = steps.into_iter().map(|step| self.steps[step].event).filter_map(|event| match &event.kind {
            EventKind::Call(call) => match call.target {
                Target::Function(callee) => Some((event.span, Some(self.analysis.project.item(callee).name.clone()))),
                _ => Some((event.span, None)),
            },
            _ => None,
        });
        Chain { begin: self.steps[region.begin].event.span, calls: calls.collect() }
    }
}

/// Where paths meet. A capture that one of them has ended is over: the others are taken not to have begun it.
fn joined(mut paths: Vec<Flow>) -> Flow {
    if paths.len() == 1 {
        return paths.remove(0);
    }
    let all = |part: fn(&Flow) -> &Vec<usize>| {
        let mut regions: Vec<_> = paths.iter().flat_map(part).copied().collect();
        regions.sort_unstable();
        regions.dedup();
        regions
    };
    let (mut open, ended) = (all(|flow| &flow.open), all(|flow| &flow.ended));
    open.retain(|region| !ended.contains(region));
    Flow { open, ended, known: Guard::any(paths.iter().map(|flow| &*flow.known)).into() }
}
