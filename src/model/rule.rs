//! What is known about a rule apart from its check.

#[derive(Debug)]
pub struct RuleInfo {
    /// `FX004`
    pub code: &'static str,
    /// `launch-abi`
    pub name: &'static str,
    pub sets: &'static [RuleSet],
    /// The severity of a finding that does not state its own.
    pub severity: Severity,
    /// The file name of the rule's page.
    pub memory: &'static str,
    pub page: &'static str,
    /// One line for the table of rules.
    pub summary: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleSet {
    Contract,
    Guard,
    Defects,
    Coverage,
    Robustness,
    Deterministic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    High,
    Blocker,
}
