//! Which rules run.

use super::near_miss;
use crate::model::{RuleInfo, RuleSet};
use crate::rules::RULES;
use std::str::FromStr;
use std::sync::LazyLock;

const SETS: [RuleSet; 6] = [
    RuleSet::Contract,
    RuleSet::Guard,
    RuleSet::Defects,
    RuleSet::Coverage,
    RuleSet::Robustness,
    RuleSet::Deterministic,
];
const DEFAULT_SETS: [RuleSet; 4] = [RuleSet::Contract, RuleSet::Guard, RuleSet::Defects, RuleSet::Coverage];

pub fn set_name(set: RuleSet) -> &'static str {
    match set {
        RuleSet::Contract => "contract",
        RuleSet::Guard => "guard",
        RuleSet::Defects => "defects",
        RuleSet::Coverage => "coverage",
        RuleSet::Robustness => "robustness",
        RuleSet::Deterministic => "deterministic",
    }
}

/// One word of a selection. They are ordered from the broadest to the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    All,
    /// By name.
    Set(&'static str),
    /// By name.
    Rule(&'static str),
}

#[derive(Debug, thiserror::Error)]
#[error("unknown rule `{name}`; {}", hint(*.near_miss))]
pub struct UnknownRule {
    pub name: String,
    pub near_miss: Option<&'static str>,
}

fn hint(near_miss: Option<&str>) -> String {
    near_miss.map_or("`foxaudit explain` lists the rules".to_owned(), |rule| format!("did you mean `{rule}`?"))
}

impl Selector {
    pub fn covers(self, rule: &RuleInfo) -> bool {
        match self {
            Selector::All => true,
            Selector::Set(name) => rule.sets.iter().any(|set| set_name(*set) == name),
            Selector::Rule(name) => rule.name == name,
        }
    }

    pub fn rules(self) -> impl Iterator<Item = &'static RuleInfo> {
        RULES.iter().map(|rule| &rule.info).filter(move |rule| self.covers(rule))
    }

    fn precision(self) -> u8 {
        match self {
            Selector::All => 0,
            Selector::Set(_) => 1,
            Selector::Rule(_) => 2,
        }
    }
}

impl FromStr for Selector {
    type Err = UnknownRule;

    fn from_str(word: &str) -> Result<Self, UnknownRule> {
        static WORDS: LazyLock<Vec<(&str, Selector)>> = LazyLock::new(|| {
            let sets = SETS.map(set_name).map(|name| (name, Selector::Set(name)));
            let rules = Selector::All.rules().flat_map(|rule| [rule.name, rule.code].map(|word| (word, rule.name)));
            let rules = rules.map(|(word, name)| (word, Selector::Rule(name)));
            rules.chain(sets).chain([("all", Selector::All)]).collect()
        });
        let word = word.trim();
        let known = WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
        known.map(|(_, selector)| *selector).ok_or_else(|| UnknownRule {
            name: word.to_owned(),
            near_miss: near_miss(word, WORDS.iter().map(|(known, _)| *known)),
        })
    }
}

/// What one place, a file or the command line, says about the selection.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub select: Option<Vec<Selector>>,
    pub extend: Vec<Selector>,
    pub ignore: Vec<Selector>,
}

impl Choice {
    /// The rules that are left when each choice in turn has amended the default.
    pub fn resolve(choices: &[&Choice]) -> Vec<&'static RuleInfo> {
        let is_selected = |rule: &&RuleInfo| {
            let by_default = rule.sets.iter().any(|set| DEFAULT_SETS.contains(set));
            choices.iter().fold(by_default, |so_far, choice| choice.amend(so_far, rule))
        };
        Selector::All.rules().filter(is_selected).collect()
    }

    /// `select` starts afresh. The more precise word wins, and `ignore` wins a tie.
    fn amend(&self, so_far: bool, rule: &RuleInfo) -> bool {
        let precision = |word: &Selector| word.covers(rule).then(|| word.precision());
        let wanted = self.select.iter().flatten().chain(&self.extend).filter_map(precision).max();
        match (wanted, self.ignore.iter().filter_map(precision).max()) {
            (None, None) => so_far && self.select.is_none(),
            (wanted, ignored) => wanted > ignored,
        }
    }
}
