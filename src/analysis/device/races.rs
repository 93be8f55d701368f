//! Searches the functions in which threads work together, each flow once for both of its faults.

use super::barriers::{Divergence, divergences};
use super::bins::{ContendedBin, contended_bins};
use super::code::{Code, Cues, runs_on_device};
use super::flow::{BARRIERS, CALL_DEPTH, PTX_BARRIERS};
use crate::analysis::Analysis;
use crate::model::*;
use rustc_hash::FxHashSet;
use std::sync::Arc;

pub struct Races {
    bins: Vec<ContendedBin>,
    barriers: Vec<Divergence>,
}

impl<'p> Analysis<'p> {
    pub fn contended_bins(&self) -> Vec<ContendedBin> {
        self.search_races(|races| &races.bins)
    }

    pub fn divergent_barriers(&self) -> Vec<Divergence> {
        self.search_races(|races| &races.barriers)
    }

    fn races(&self, code: Code<'p>) -> Arc<Races> {
        self.device.races.get((code.id, code.root.span), || {
            let flow = self.flow(code);
            Arc::new(Races { bins: contended_bins(&flow, code), barriers: divergences(&flow, &code.item.name) })
        })
    }

    /// Searches each function that may reach a barrier or shared memory.
    fn search_races<T: Clone + Send>(&self, pick: fn(&Races) -> &[T]) -> Vec<T> {
        let cues = self.device.block_cues.get_or_init(|| {
            let units = self.project.units.iter().filter(|unit| unit.language == Language::Cuda);
            let mut texts = units.filter_map(|unit| match unit.embedded {
                Some(literal) => Some(self.project.sources.text(literal)),
                None => Some(&self.project.sources.get(unit.file)?.text),
            });
            let assembly = texts.any(|text| PTX_BARRIERS.iter().any(|barrier| text.contains(barrier))).then_some("asm");
            let words = BARRIERS.into_iter().chain(["sync", "__shared__"]).chain(assembly);
            Cues::of(words).through_calls(self.device_functions(), CALL_DEPTH)
        });
        let is_repeat = |id: ItemId| self.device.repeats.get(id.unit, || self.repeats(id.unit).into()).contains(&id);
        let search = |code: Code<'p>| pick(&self.races(code)).iter().map(|found| (code.id, found.clone())).collect();
        let mut found = self.search_device_code(|id, function| cues.seen_in(function) && !is_repeat(id), search);
        // A repeat adds nothing but its name to the findings of the original.
        let units: FxHashSet<_> = found.iter().map(|(id, _)| id.unit).collect();
        if !units.is_empty() && !self.focus.exhaustive {
            let is_wanted = |id: ItemId, function: &Function| {
                units.contains(&id.unit)
                    && self.project.unit(id.unit).language == Language::Cuda
                    && runs_on_device(function)
                    && is_repeat(id)
            };
            found.extend(self.search_functions(is_wanted, search));
            found.sort_by_key(|(id, _)| *id);
        }
        found.into_iter().map(|(_, found)| found).collect()
    }

    /// The functions that a macro has made before in this unit, but for their names and types.
    fn repeats(&self, unit: UnitId) -> FxHashSet<ItemId> {
        let (mut seen, mut repeats) = (FxHashSet::default(), FxHashSet::default());
        let (mut invocation, mut ordinal) = (Span::default(), 0);
        for (id, item) in self.project.items_of(unit) {
            ordinal = if std::mem::replace(&mut invocation, item.span) == item.span { ordinal + 1 } else { 0 };
            if let Some(function) = item.function()
                && let Some(shape) = self.invocation_shape(item.span)
                && !seen.insert((shape, ordinal, &function.mentions))
            {
                repeats.insert(id);
            }
        }
        repeats
    }

    /// A macro's name with the arguments that may be values, if `span` is a short invocation with no code in it.
    fn invocation_shape(&self, span: Span) -> Option<Vec<&'p str>> {
        const LONGEST: usize = 512;
        let text = Some(self.project.sources.text(span)).filter(|text| text.len() < LONGEST)?;
        let (name, arguments) = text.trim_end_matches([';', ' ']).strip_suffix(')')?.split_once('(')?;
        let is_word = |text: &str| text.chars().all(|it| it.is_alphanumeric() || it == '_');
        let is_constant = |&id: &ItemId| matches!(self.project.item(id).kind, ItemKind::Constant(_));
        let is_value = |argument: &&str| {
            !is_word(argument)
                || !argument.contains(char::is_lowercase)
                || self.index.named(argument).iter().any(is_constant)
        };
        let values = arguments.split(',').map(str::trim).filter(is_value);
        is_word(name.trim_end()).then(|| std::iter::once(name).chain(values).collect())
    }
}
