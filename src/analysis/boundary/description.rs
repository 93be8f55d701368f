//! What one launch gives to its kernel's threads: sizes, shared bytes, integers and the lengths of buffers.

use super::counts::{Supposition, is_arithmetic};
use super::shapes::Passed;
use crate::analysis::host::summary::Launch;
use crate::analysis::kernel::witness::{self, Argument, Extent, Length, Origin};
use crate::analysis::resolve::Program;
use crate::analysis::term::{How, Key, Kind, Measure, Value};
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Values for a run-time count, of which the first that the host's own tests allow is tried. Each is a multiple of
/// 32, as vector loads and tiles often require, and the first two leave the last warp of a larger block idle.
const EXAMPLES: [i128; 3] = [2016, 224, 4096];
/// The same for the factors of a count.
const FACTOR_EXAMPLES: [i128; 2] = [224, 256];
const MOST_FACTORS: usize = 3;

pub struct Describer<'d> {
    pub project: Program<'d>,
    pub function: ItemId,
    pub assertions: Arc<[Value]>,
    pub launch: &'d Launch,
    pub arguments: &'d [Passed],
}

impl Describer<'_> {
    /// The launch on each path that sizes its block differently, and its examples.
    pub fn all(&self, start: Supposition, most_paths: usize) -> Vec<witness::Launch> {
        let (mut pending, mut found, mut paths) = (vec![start], Vec::new(), 1);
        while let Some(mut path) = pending.pop() {
            let block = dimensions(&self.launch.block, &mut path).unwrap_or_default();
            match path.split(&block).filter(|more| paths + more.len() <= most_paths) {
                Some(more) => {
                    paths += more.len();
                    pending.extend(more.into_iter().rev());
                }
                None => {
                    let mut plain = self.threads(&mut path, Origin::Site(self.launch.start));
                    let deciding = path.terms_met();
                    self.add_memory(&mut plain, &mut path);
                    let examples = self.examples(&mut path, &plain, &deciding);
                    self.add_bounds(&mut plain, &path, &block);
                    found.extend(std::iter::once(plain).chain(examples));
                }
            }
        }
        found
    }

    /// Which threads run, and the integers that they are given.
    fn threads(&self, path: &mut Supposition, origin: Origin) -> witness::Launch {
        let mut extents = |sizes: &[Value], is_capped: bool| match dimensions(sizes, path) {
            None => [Extent::Unknown; 3],
            Some(sizes) => std::array::from_fn(|axis| match sizes.get(axis) {
                None => Extent::Exactly(1),
                Some(size) if let Some(size) = exact(path.number(size)) => Extent::Exactly(size),
                Some(size) if is_capped && let Some(most) = exact(path.cap(size)) => Extent::AtMost(most),
                Some(_) => Extent::Variable,
            }),
        };
        let (block, grid) = (extents(&self.launch.block, true), extents(&self.launch.grid, false));
        let arguments = self.arguments.iter().map(|passed| integer(passed, path).unwrap_or_default()).collect();
        witness::Launch { origin, block, grid, shared_bytes: None, arguments }
    }

    /// Adds the shared bytes, and the lengths of the buffers.
    fn add_memory(&self, launch: &mut witness::Launch, path: &mut Supposition) {
        launch.shared_bytes = self.launch.shared.as_ref().and_then(|bytes| exact(path.number(bytes)));
        for (argument, passed) in launch.arguments.iter_mut().zip(self.arguments) {
            if *argument == Argument::Unknown && !is_float(passed) {
                *argument = buffer(passed, path).unwrap_or_default();
            }
        }
    }

    /// A count that the host keeps small is not taken to be large, unless the `block` grows with it.
    fn add_bounds(&self, launch: &mut witness::Launch, path: &Supposition, block: &[Value]) {
        let claims =
            path.guard().iter().map(|test| (&test.term, test.holds)).chain(self.assertions.iter().map(|it| (it, true)));
        let bounds = Vec::from_iter(claims.filter_map(|(claim, holds)| upper_bound(claim, holds)));
        for (argument, Passed { value, .. }) in launch.arguments.iter_mut().zip(self.arguments) {
            let counts = std::slice::from_ref(value);
            if *argument == Argument::Unknown
                && let Some(most) = bounds.iter().filter(|(count, _)| count.is(value)).map(|(_, most)| *most).min()
                && (2..=witness::MOST_THREADS.into()).contains(&most)
                && !block.iter().any(|size| size.involves(|part| part.is(value)))
                && self.is_allowed(&mut path.with_counts(counts, most), counts)
            {
                *argument = Argument::AtMost(most as i64);
            }
        }
    }

    /// The launch with values for the counts that size one of its buffers, where they are among the terms
    /// `deciding` which threads work.
    fn examples(
        &self,
        path: &mut Supposition,
        plain: &witness::Launch,
        deciding: &FxHashSet<Key>,
    ) -> Vec<witness::Launch> {
        let lengths = self.arguments.iter().filter_map(|passed| Some(length(passed, path)?.0));
        let lengths: Vec<_> = lengths.chain(self.launch.shared.clone()).collect();
        let (mut tried, mut found) = (Vec::new(), Vec::new());
        for length in lengths {
            let Some(count) = count_in(&length, path).filter(|count| !tried.contains(&count.key())) else { continue };
            tried.push(count.key());
            let factors = Some(factors_of(&count, path)).filter(|all| (2..=MOST_FACTORS).contains(&all.len()));
            for (counts, values) in
                std::iter::once((vec![count], &EXAMPLES[..])).chain(factors.map(|all| (all, &FACTOR_EXAMPLES[..])))
            {
                let example = counts
                    .iter()
                    .any(|count| deciding.contains(&count.key()))
                    .then(|| values.iter().find_map(|&value| self.example(path, &counts, value)));
                // A count that is part of the kernel's name has only the values that there are kernels for.
                let names_kernel = || self.launch.function.involves(|part| counts.iter().any(|count| count.is(part)));
                found.extend(example.flatten().filter(|example| says_more(example, plain) && !names_kernel()));
            }
        }
        found
    }

    fn example(&self, path: &Supposition, counts: &[Value], value: i128) -> Option<witness::Launch> {
        let mut path = path.with_counts(counts, value);
        self.is_allowed(&mut path, counts).then_some(())?;
        let names = counts.iter().map(|count| (self.spelled(count), value as i64)).collect();
        let mut launch = self.threads(&mut path, Origin::Example(self.launch.start, names));
        self.add_memory(&mut launch, &mut path);
        let threads = launch.block.iter().map(|size| if let Extent::Exactly(size) = size { *size } else { 1 });
        (threads.fold(1, u32::saturating_mul) <= witness::MOST_THREADS).then_some(launch)
    }

    fn spelled(&self, count: &Value) -> String {
        let params = self.project.signature(self.function).map_or(&[][..], |signature| &signature.params);
        let param = params.iter().find(|param| count.is_param() && param.span == count.made_at());
        param.map_or_else(|| self.project.sources.excerpt(count.made_at()), |param| param.name.to_string())
    }

    /// Whether the host's tests and assertions let the counts through. One that cannot be worked out may not.
    fn is_allowed(&self, path: &mut Supposition, counts: &[Value]) -> bool {
        let is_about = |term: &Value| {
            let mut is_about = false;
            term.walk(&mut |part| {
                is_about |= counts.iter().any(|count| count.key() == part.key());
                is_arithmetic(part)
            });
            is_about
        };
        let is_remainder = |part: &Value| {
            matches!(part.kind(), Kind::Derived { how: How::Binary(BinaryOp::Rem | BinaryOp::BitAnd), .. })
                || part.call_name() == Some("is_multiple_of")
        };
        let is_harmless = |term: &Value| !is_about(term) || !term.involves(is_remainder);
        let tests = path.guard().clone();
        tests.iter().all(|test| path.passes(test).unwrap_or_else(|| is_harmless(&test.term)))
            && self
                .assertions
                .iter()
                .all(|claim| path.number(claim).map_or_else(|| is_harmless(claim), |truth| truth != 0))
    }
}

/// The term that a comparison with a number limits, and the most that it may then be.
fn upper_bound(claim: &Value, holds: bool) -> Option<(&Value, i128)> {
    use BinaryOp::*;
    let Kind::Derived { how: How::Binary(op), operands } = claim.kind() else { return None };
    let [left, right] = &operands[..] else { return None };
    let (low, high) = match (op, holds) {
        (Lt | Le, true) | (Gt | Ge, false) => (left, right),
        (Gt | Ge, true) | (Lt | Le, false) => (right, left),
        _ => return None,
    };
    let is_strict = matches!(op, Lt | Gt) == holds;
    Some((low, high.int()?.checked_sub(is_strict.into())?))
}

/// One term for each axis that is given. `None` when the geometry is one value that cannot be taken apart.
fn dimensions(sizes: &[Value], path: &mut Supposition) -> Option<Vec<Value>> {
    let [only] = sizes else { return Some(sizes.to_vec()).filter(|all| !all.is_empty()) };
    let Kind::Derived { how: How::Other, operands } = only.kind() else { return Some(sizes.to_vec()) };
    let whole = path.resolved(operands.first().filter(|_| operands.len() == 1 && !only.ty.is_number())?);
    match whole.kind() {
        Kind::Record { .. } => ["x", "y", "z"].iter().map(|&axis| whole.part(&axis.into()).cloned()).collect(),
        _ => Some(whole.elements()?.into_iter().cloned().collect()),
    }
}

pub fn element_size(abi: &Abi) -> Option<u64> {
    if let Abi::Pointer(element) = abi { element.size() } else { None }
}

fn exact(number: Option<i128>) -> Option<u32> {
    number?.try_into().ok()
}

fn is_float(passed: &Passed) -> bool {
    matches!(passed.abi, Abi::Scalar(scalar) if scalar.is_float())
}

fn integer(passed: &Passed, path: &mut Supposition) -> Option<Argument> {
    Some(Argument::Integer((!is_float(passed)).then(|| path.number(&passed.value))??.try_into().ok()?))
}

fn buffer(passed: &Passed, path: &mut Supposition) -> Option<Argument> {
    let (length, measure) = length(passed, path)?;
    let length = i64::try_from(path.number(&length)?).ok()?;
    Some(Argument::Buffer(match (measure, element_size(&passed.abi)) {
        (Measure::Bytes, _) => Length::Bytes(length),
        (Measure::Elements, Some(size)) => Length::Bytes(length.checked_mul(size.try_into().ok()?)?),
        (Measure::Elements, None) => Length::Elements(length),
    }))
}

/// The size that a buffer was allocated with, or else the term for its `len()`.
fn length(passed: &Passed, path: &mut Supposition) -> Option<(Value, Measure)> {
    if matches!(passed.abi, Abi::Record(_)) || matches!(passed.abi, Abi::Scalar(scalar) if scalar.size() < 8) {
        return None;
    }
    let mut buffer = path.resolved(&passed.value);
    while let Kind::View { base, offset: None } = buffer.kind() {
        buffer = path.resolved(base);
    }
    let is_whole = matches!(passed.abi, Abi::Pointer(_)) && buffer.is(&passed.value);
    let own = || {
        is_whole.then(|| (Value::derived(How::Size, vec![buffer.clone()], buffer.ty, passed.span), Measure::Elements))
    };
    buffer.length().cloned().or_else(own)
}

/// The one run-time term in `n * 4 + 8`, or the whole of `rows * columns`.
fn count_in(length: &Value, path: &mut Supposition) -> Option<Value> {
    let mut count = path.number(length).is_none().then(|| length.clone())?;
    loop {
        count = match count.kind() {
            Kind::Derived { operands, .. }
                if is_arithmetic(&count)
                    && let [only] = &operands.iter().filter(|it| path.number(it).is_none()).collect::<Vec<_>>()[..] =>
            {
                (*only).clone()
            }
            Kind::Derived { how: How::Size, operands }
                if let Some((length, Measure::Elements)) = operands.first()?.length() =>
            {
                length.clone()
            }
            _ => return is_free(&count).then_some(count),
        };
    }
}

/// The run-time terms that a count is worked out from. None if one is a size that the compiler knows.
fn factors_of(count: &Value, path: &mut Supposition) -> Vec<Value> {
    let mut factors: Vec<Value> = Vec::new();
    count.walk(&mut |part| {
        if !is_arithmetic(part) && path.number(part).is_none() && !factors.iter().any(|known| known.is(part)) {
            factors.push(part.clone());
        }
        is_arithmetic(part)
    });
    let is_count = |factor: &Value| !matches!(factor.kind(), Kind::Choice(_)) && is_free(factor);
    if factors.iter().all(is_count) { factors } else { Vec::new() }
}

/// Whether the count may have any value. A helper or a loop that makes it from another may round it, as to a power of two.
fn is_free(count: &Value) -> bool {
    match count.kind() {
        Kind::Derived { how: How::CompileTime(_) | How::Varying, .. } => false,
        Kind::Derived { how: How::Call { callee: Some(_), .. }, operands } => {
            operands.is_empty() || !operands.iter().all(|operand| operand.ty.is_number())
        }
        _ => true,
    }
}

/// Whether an example settles which threads run or what they are told, and not just a length.
fn says_more(example: &witness::Launch, plain: &witness::Launch) -> bool {
    let is_new = |(new, old): (&Argument, &Argument)| matches!(new, Argument::Integer(_)) && new != old;
    example.grid != plain.grid
        || example.block != plain.block
        || example.arguments.iter().zip(&plain.arguments).any(is_new)
}
