//! Launches that read what only a later launch of their pass writes.

use super::pass::{LaunchSite, Operand, Pass, Variant};
use super::region::{Cells, Overlap, Position};
use super::roots::{Callees, callee_of};
use super::{most_in_a_run, sorted};
use crate::analysis::Analysis;
use crate::analysis::api::Api;
use crate::analysis::trace::{Event, EventKind};
use crate::analysis::value::{Key, Kind, Value};
use crate::model::api::Space;
use crate::model::*;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub struct EarlyRead {
    /// The function whose pass it is.
    pub pass: ItemId,
    pub reader: LaunchSite,
    pub writer: LaunchSite,
    /// The reader's argument.
    pub buffer: Span,
    pub staleness: Staleness,
}

pub enum Staleness {
    /// A canary sees the last pass's value, in this slot if it is a constant one.
    Canary { slot: Option<i128> },
    /// Nothing has filled the buffer since it was allocated here.
    Unfilled { allocation: Span },
}

impl Analysis<'_> {
    pub fn early_reads(&self) -> Vec<EarlyRead> {
        const FARTHEST: u8 = 6;
        // Where there is a canary at all, its producer may be in the focus while it is not.
        let has_canary = self.all_kernels().iter().any(|kernel| self.is_canary(kernel.id));
        let launchers = if has_canary { self.launchers_among(&self.all_launch_homes()) } else { Vec::new() };
        let watching = launchers.iter().filter(|(_, kernels)| kernels.iter().any(|&kernel| self.is_canary(kernel)));
        let (watching, _) = self.with_callers(watching.map(|(home, _)| *home).collect(), FARTHEST, FARTHEST);
        let stale = watching.par_iter().flat_map_iter(|&root| Pass::new(self, &self.full_trace(root)).stale_canaries());
        // The usual trace is cheaper, but leaves out library calls that may fill a buffer.
        let allocating = self.allocating_passes();
        let suspects = allocating.par_iter().filter(|&&root| !Pass::new(self, &self.trace(root)).unfilled().is_empty());
        stale.chain(suspects.flat_map_iter(|&root| Pass::new(self, &self.full_trace(root)).unfilled())).collect()
    }

    /// The functions that launch, and the callers of those, which may be wrappers.
    fn all_launch_homes(&self) -> Vec<ItemId> {
        let wrappers = self.functions_calling(|api| matches!(api, Api::Launch(_)));
        sorted(self.with_possible_callers(wrappers, 2).into_iter().chain(self.launching_functions()))
    }

    fn is_canary(&self, kernel: ItemId) -> bool {
        let item = self.project.item(kernel);
        let options = [self.project.options.of(item.span.file), &self.project.options.root];
        item.name.to_ascii_lowercase().contains("canary")
            || options.iter().any(|options| options.canary_kernels.contains(&item.name))
    }

    /// The functions that allocate a buffer, themselves or by a helper, and may give it to two launches.
    fn allocating_passes(&self) -> Vec<ItemId> {
        const FARTHEST: u8 = 2;
        let launchers = self.launchers();
        let homes = sorted(launchers.iter().filter(|(_, kernels)| !kernels.is_empty()).map(|(home, _)| *home));
        let mut passes = self.with_possible_callers(homes.clone(), FARTHEST);
        let own = self.functions_calling(|api| matches!(api, Api::Alloc(entry) if entry.space >= Space::Managed));
        let helpers: Vec<_> = own.iter().copied().filter(|id| passes.binary_search(id).is_err()).collect();
        let (mut launching, mut allocating) = (Callees::default(), Callees::default());
        launching.add(self, &passes);
        allocating.add(self, &helpers);
        let wanted = sorted(self.possible_callers_of(&helpers).into_iter().chain(own));
        passes.retain(|id| wanted.binary_search(id).is_ok());
        let launches =
            |event: &Event| usize::from(matches!(event.kind, EventKind::Launch(_)) || launching.is_called_by(event));
        let launches_once = |callee| {
            homes.binary_search(&callee).is_ok() && most_in_a_run(&self.own_trace(callee).events, &launches) == 1
        };
        let is_wanted = |&function: &ItemId| {
            let trace = self.own_trace(function);
            let made = trace.own_events().filter_map(|event| match &event.kind {
                EventKind::Alloc { memory, .. } => Some(memory.key()),
                // C gives its result through a pointer.
                EventKind::Call(call) if allocating.is_called_by(event) => Some(match call.args.first() {
                    Some(out) if matches!(out.kind(), Kind::Address(_)) => out.buffer().key(),
                    _ => call.result.key(),
                }),
                _ => None,
            });
            let made: FxHashSet<_> = made.collect();
            let is_made = |value: &Value| value.involves(|part| made.contains(&part.key()));
            let uses = |event: &Event| match (&event.kind, callee_of(event)) {
                (EventKind::Launch(_), _) => 1,
                (EventKind::Call(call), _) if self.may_launch_unlisted(event) && call.args.iter().any(is_made) => 2,
                (EventKind::Call(call), Some(callee)) if launching.has(callee) && call.args.iter().any(is_made) => {
                    if launches_once(callee) {
                        1
                    } else {
                        2
                    }
                }
                _ => 0,
            };
            !made.is_empty() && most_in_a_run(&trace.events, &uses) > 1
        };
        passes.into_par_iter().filter(is_wanted).collect()
    }
}

impl Pass<'_> {
    fn stale_canaries(&self) -> Vec<EarlyRead> {
        let users = self.users();
        let in_step = |reader: usize| {
            let canary = self.variants(reader).iter().find(|variant| self.analysis.is_canary(variant.kernel))?;
            canary.operands.iter().find_map(|operand| {
                let buffer = &operand.region.as_ref()?.buffer;
                let users = users.get(&buffer.key())?;
                let (earlier, later) =
                    (users.iter().filter(|&&it| it < reader), users.iter().filter(|&&it| it > reader));
                let mut read = self.cells(canary, buffer.key(), |param| &param.reads);
                // What it writes itself is its own state.
                read.retain(|&cells| !self.may_write(reader, buffer.key(), cells));
                let (cells, writer) = read.into_iter().find_map(|cells| {
                    let refreshes =
                        |&step: &usize| self.can_follow(step, reader) && self.may_write(step, buffer.key(), cells);
                    let produces =
                        |&&step: &&usize| self.writes(step, buffer.key(), cells) && self.can_follow(reader, step);
                    (!earlier.clone().any(refreshes)).then(|| Some((cells, *later.clone().find(produces)?)))?
                })?;
                let is_hidden_producer = |step: usize| {
                    self.is_device_work(step) && self.can_follow(step, reader) && self.may_change_unseen(step, buffer)
                };
                let slot = if let Cells::One(Position { unknown: None, number }) = cells { Some(number) } else { None };
                (!(0..reader).any(is_hidden_producer))
                    .then(|| self.early_read(reader, writer, operand, Staleness::Canary { slot }))?
            })
        };
        (0..self.steps.len()).filter_map(in_step).collect()
    }

    /// Whether the step can be a producer. An upload or a memset only resets a slot.
    fn is_device_work(&self, step: usize) -> bool {
        match &self.steps[step].event.kind {
            EventKind::Copy(copy) => self.analysis.direction_of(copy) != Some(api::Direction::HostToDevice),
            EventKind::Operation { kind, .. } => *kind != api::Operation::Fill,
            EventKind::Store { .. } => false,
            _ => true,
        }
    }

    fn unfilled(&self) -> Vec<EarlyRead> {
        let (users, mut found) = (self.users(), Vec::new());
        for (allocation, step) in self.steps.iter().enumerate() {
            let EventKind::Alloc { memory, space: Space::Device | Space::Managed, .. } = &step.event.kind else {
                continue;
            };
            let users = users.get(&memory.key()).map_or(&[][..], Vec::as_slice);
            // Signatures rule out most buffers, and cost less than bodies.
            let Some(last) = users.iter().rposition(|&user| self.is_declared_to_write(user, memory.key())) else {
                continue;
            };
            let Some(first) = users[..=last].iter().position(|&user| last == 0 || self.may_change(user, memory)) else {
                continue;
            };
            let each = users[..first].iter().map(|&reader| self.read_before_fill(allocation, reader, &users[first..]));
            found.extend(each.flatten());
        }
        found
    }

    /// `later` are the buffer's other launches, from the first that changes it on.
    fn read_before_fill(&self, allocation: usize, reader: usize, later: &[usize]) -> Option<EarlyRead> {
        let made = self.steps[allocation].event;
        let EventKind::Alloc { memory, call, .. } = &made.kind else { return None };
        let (buffer, writer) = (memory.key(), *later.first()?);
        let is_filled_later = |variant: &Variant| {
            self.cells(variant, buffer, |param| &param.reads)
                .into_iter()
                .any(|cells| self.writes(writer, buffer, cells))
        };
        let is_zeroed = call.contains("zero");
        let repeats = |&step: &usize| self.variants(step)[0].kernel == self.variants(reader)[0].kernel;
        let is_stale = self.variants(reader).iter().all(is_filled_later)
            && self.can_follow(reader, writer)
            && !(allocation..writer).any(|step| self.may_change(step, memory))
            && !self.is_carried_over(allocation, reader, writer)
            && !(is_zeroed && (self.feeds(reader, writer) || later.iter().any(repeats)));
        let variant = self.variants(reader).first().filter(|_| is_stale)?;
        let operand = &variant.operands[variant.params_for(buffer).next()?.0];
        self.early_read(reader, writer, operand, Staleness::Unfilled { allocation: made.span })
    }

    /// Whether the two launches are a step, and the buffer is state that outlives it: they are in a loop,
    /// or in a method of the struct that another call has built around the buffer.
    fn is_carried_over(&self, allocation: usize, reader: usize, writer: usize) -> bool {
        let [allocation, reader, writer] = [allocation, reader, writer].map(|step| &self.steps[step]);
        let is_record = |value: &Value| value.ty.definition().is_some() || matches!(value.kind(), Kind::Record { .. });
        let is_field = allocation.calls().any(|(_, call)| !reader.is_in_call(call) && is_record(&call.result));
        reader.loops().any(|(_, repeat)| writer.is_in(repeat) && !allocation.is_in(repeat))
            || is_field && reader.calls().any(|(_, call)| writer.is_in_call(call) && !allocation.is_in_call(call))
    }

    /// Whether `last` reads something that stems from `first`, so that they cannot change places.
    fn feeds(&self, first: usize, last: usize) -> bool {
        let mut stemming = FxHashSet::default();
        (first..=last).any(|step| {
            let operands = self.variants(step).iter().flat_map(|variant| &variant.operands);
            let buffers = operands.filter_map(|operand| Some(&operand.region.as_ref()?.buffer));
            let is_read = |buffer: &Value| {
                self.variants(step)
                    .iter()
                    .any(|variant| !self.cells(variant, buffer.key(), |its| &its.reads).is_empty())
            };
            let is_fed = step == first || buffers.clone().any(|one| stemming.contains(&one.key()) && is_read(one));
            stemming.extend(buffers.filter(|buffer| is_fed && self.may_change(step, buffer)).map(Value::key));
            is_fed && step == last
        })
    }

    fn is_declared_to_write(&self, step: usize, buffer: Key) -> bool {
        self.variants(step).iter().any(|variant| {
            let function = self.analysis.project.item(variant.kernel).function();
            let params = function.map_or(&[][..], |function| &function.signature.get().params);
            let is_constant =
                |ty: &Type| matches!(ty, Type::Pointer { constant: true, .. } | Type::Reference { constant: true, .. });
            variant.params_for(buffer).any(|(param, _)| params.get(param).is_none_or(|param| !is_constant(&param.ty)))
        })
    }

    /// Whichever kernel the launch starts overwrites them.
    fn writes(&self, step: usize, buffer: Key, cells: Cells) -> bool {
        self.variants(step).iter().all(|variant| {
            self.cells(variant, buffer, |param| &param.writes).iter().any(|its| its.overlap(cells) == Overlap::Yes)
        })
    }

    fn may_write(&self, step: usize, buffer: Key, cells: Cells) -> bool {
        self.variants(step).iter().any(|variant| {
            let changed =
                [self.cells(variant, buffer, |its| &its.writes), self.cells(variant, buffer, |its| &its.accumulates)];
            changed.iter().flatten().any(|its| its.overlap(cells) != Overlap::No)
        })
    }

    fn early_read(&self, reader: usize, writer: usize, operand: &Operand, staleness: Staleness) -> Option<EarlyRead> {
        let (reader, writer) = (self.site(reader)?, self.site(writer)?);
        Some(EarlyRead { pass: self.trace.function, reader, writer, buffer: operand.span, staleness })
    }
}
