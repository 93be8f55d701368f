//! How large a field may be, in any instance of its struct.

use super::Sizes;
use super::claims::Claim;
use super::ranges::{ANY_COUNT, ANY_DIMENSION, Source, home_of};
use super::steps::leaves;
use crate::analysis::facts::prelude::*;
use crate::analysis::term::Measure;

impl Sizes<'_> {
    /// The most that a validator lets through: a function that is named as one, takes the struct, and is used.
    /// What is checked of a tensor holds for that tensor alone.
    pub(super) fn allowed_in(&self, (owner, field): Place) -> Option<i128> {
        let is_validator = |&function: &ItemId| {
            has_any_of(&self.project.declaration(function).name, "validate validated check verify")
                && !self.resolver.may_reach(function, Reach::Launch)
                && !self.resolver.is_trial(function)
        };
        let allowed_by = |function| {
            let whole = self.host.parameters(function).iter().find(|param| param.owner() == Some(owner))?.clone();
            let is_about_it =
                |claim: &&Claim| claim.is_lasting() && claim.subject.key() == whole.field_key(None, &field);
            let most =
                self.claims(function).iter().filter(is_about_it).filter_map(|claim| claim.bound.fixed()).min()?;
            (!self.resolver.is_buffer_like(&whole.ty) && !self.real_calls(function).is_empty()).then_some(most)
        };
        let allowed = || {
            let readers = if field.is_empty() || self.project.is_evidence(owner.unit) {
                Vec::new()
            } else {
                self.origin.possible_readers(owner, &field)
            };
            readers.into_iter().filter(is_validator).filter_map(allowed_by).min()
        };
        self.tables.mosts.get(Source::Allowed((owner, field.clone())), allowed).flatten()
    }

    /// The most that any constructor or writer leaves there. A struct that nothing builds is the user's to fill.
    /// The writers of one that is only evidence are not sought.
    pub(super) fn most_in_field(&self, (owner, field): Place) -> i128 {
        let held = || {
            if self.project.is_evidence(owner.unit) {
                return 1;
            }
            if self.origin.constructions(owner).is_empty() && self.origin.writes(owner, &field).is_empty() {
                let is_setting =
                    has_any_of(&self.project.declaration(owner).name, "config configuration options settings");
                return if is_setting || self.resolver.fields_of(owner).is_empty() { 1 } else { ANY_DIMENSION };
            }
            self.values_in(&(owner, field.clone()))
                .iter()
                .map(|value| self.most_in_its_function(value))
                .max()
                .unwrap_or(1)
        };
        self.tables.mosts.get(Source::Field((owner, field.clone())), || Some(held())).flatten().unwrap_or(1)
    }

    /// For a field that is given nothing but constants, the largest of them.
    pub(super) fn largest_constant(&self, field: &Value) -> Option<i128> {
        let place = field.place().filter(|(_, name)| !name.is_empty())?;
        self.values_in(&place).iter().map(Value::int).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// A buffer that is allocated with a formula is no longer than that can be.
    pub(super) fn longest_in_field(&self, place: Place) -> i128 {
        let most = |buffer: &Value| match buffer.length() {
            _ if buffer.is_nothing() => 1,
            Some((length, Measure::Elements)) if leaves(length).iter().all(|leaf| leaf.is_param()) => {
                self.most_in_its_function(length)
            }
            _ => ANY_COUNT,
        };
        let longest = || self.values_in(&place).iter().map(most).max();
        self.tables.mosts.get(Source::Length(place.clone()), longest).flatten().unwrap_or(ANY_COUNT)
    }

    /// What the constructors and the writers of a struct put in its field.
    pub(super) fn values_in(&self, (owner, field): &Place) -> Vec<Value> {
        let (built, writes) = (self.origin.constructions(*owner), self.origin.writes(*owner, field));
        let written = writes.iter().filter(|write| !write.is_element).map(|write| &write.value);
        built.iter().filter_map(|record| record.part(field)).chain(written).cloned().collect()
    }

    /// With all that the function whose parameters it is made from has made sure of by its end.
    fn most_in_its_function(&self, value: &Value) -> i128 {
        let Some(function) = home_of(value) else { return value.int().unwrap_or(1) };
        self.ranges_at_end(function).most(value)
    }
}
