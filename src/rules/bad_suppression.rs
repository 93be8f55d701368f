use super::prelude::*;

pub const RULE: Rule = rule! {
    Suppressions,
    code: "FX901",
    name: "bad-suppression",
    sets: [Defects],
    severity: Low,
    memory: "pearl_bad_suppression.md",
    summary: "A faulty or unused suppression, or a setting that matches nothing",
};

pub struct FaultySuppression {
    pub span: Span,
    /// What follows `foxaudit:`, up to the reason.
    pub directive: String,
    pub fault: SuppressionFault,
}

pub enum SuppressionFault {
    Malformed,
    UnknownRule {
        name: String,
        near_miss: Option<&'static str>,
    },
    NoReason,
    /// It names a rule that no comment can silence.
    NoExceptions(String),
    /// It is for a whole file, and all that it covers is a BLOCKER of this rule, which it does not name.
    Unnamed(&'static str),
    /// These of its names ran and silenced nothing.
    Unused(Vec<String>),
}

/// A value in a configuration file that matches nothing in the project.
pub struct IdleSetting {
    pub span: Span,
    pub key: &'static str,
    pub value: String,
    /// The noun for what it should match.
    pub sought: &'static str,
    pub near_miss: Option<String>,
}

impl IdleSetting {
    pub fn violation(&self) -> Violation {
        let IdleSetting { span, key, value, sought, near_miss } = self;
        let what = format!("`{value}` in `{key}` matches no {sought} in the project, so it has no effect.");
        let fix = match near_miss {
            Some(meant) => format!("Write `{meant}` for `{value}`."),
            None => format!("Remove `{value}` from `{key}`, or correct it."),
        };
        Violation::new(*span, what, fix)
    }
}

fn check(suppressions: &[FaultySuppression]) -> Vec<Violation> {
    suppressions.iter().map(violation).collect()
}

fn violation(FaultySuppression { span, directive, fault }: &FaultySuppression) -> Violation {
    let (what, fix) = match fault {
        SuppressionFault::Malformed => (
            format!("`foxaudit: {directive}` is not a suppression, so it silences nothing."),
            "Write `foxaudit: allow(RULE): reason` or `foxaudit: allow-file(RULE): reason`.".to_owned(),
        ),
        SuppressionFault::UnknownRule { name, near_miss } => (
            format!("`{directive}` names `{name}`, which is not a rule."),
            match near_miss {
                Some(rule) => format!("Write `{rule}` for `{name}`."),
                None => format!("Replace `{name}` with a rule that `foxaudit explain` lists."),
            },
        ),
        SuppressionFault::NoReason => (
            format!("`{directive}` gives no reason, so it silences nothing."),
            format!("Write `{directive}: ` and then why this code is an exception."),
        ),
        SuppressionFault::NoExceptions(name) => (
            format!("`{directive}` is unused, because no comment silences `{name}`."),
            format!("Remove `{name}` from the comment, and fix the code or put the finding in a baseline."),
        ),
        SuppressionFault::Unnamed(rule) => (
            format!("`{directive}` is unused, because a BLOCKER is silenced in a whole file only by its rule's name."),
            format!("Remove the comment, or write `allow-file({rule})` if all of this file is an exception."),
        ),
        SuppressionFault::Unused(names) => {
            let names = names.join("`, `");
            (
                format!("`{directive}` is unused: the code that it covers has no `{names}` finding."),
                format!("Remove `{names}` from the comment, and the comment if no rule is left."),
            )
        }
    };
    Violation::new(*span, what, fix)
}
