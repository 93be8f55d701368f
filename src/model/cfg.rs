//! The predicate of a Rust `cfg`.

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cfg {
    Feature(Name),
    /// `unix`, `test`, `target_os = "linux"`.
    Other(Name),
    Not(Vec<Cfg>),
    All(Vec<Cfg>),
    Any(Vec<Cfg>),
}

impl Cfg {
    /// What is nested past the limit, or is not well formed, is `Other`.
    pub fn parse(predicate: &str) -> Cfg {
        let unknown = || Cfg::Other(predicate.into());
        let mut open: Vec<(&str, Vec<Cfg>)> = vec![("all", Vec::new())];
        for piece in predicate.split_inclusive(['(', ')', ',']) {
            let word = piece.trim_end_matches(['(', ')', ',']).trim();
            let is_too_deep = open.len() > super::MAX_NESTING;
            let Some((_, operands)) = open.last_mut().filter(|_| !is_too_deep) else { return unknown() };
            match word.split_once('=') {
                _ if piece.ends_with('(') => open.push((word, Vec::new())),
                Some((key, value)) if key.trim() == "feature" => {
                    operands.push(Cfg::Feature(value.trim().trim_matches('"').into()))
                }
                _ => operands.extend((!word.is_empty()).then(|| Cfg::Other(word.into()))),
            }
            if let Some((operator, operands)) = open.pop_if(|_| piece.ends_with(')')) {
                let Some((_, outer)) = open.last_mut() else { return unknown() };
                outer.push(match operator {
                    "not" => Cfg::Not(operands),
                    "any" => Cfg::Any(operands),
                    _ => Cfg::All(operands),
                });
            }
        }
        open.pop().map_or_else(unknown, |(_, operands)| Cfg::All(operands))
    }

    /// Its truth with no feature on, unless the platform decides.
    pub fn without_features(&self) -> Option<bool> {
        let (operands, settles) = match self {
            Cfg::Feature(_) => return Some(false),
            Cfg::Other(_) => return None,
            Cfg::Not(operands) | Cfg::All(operands) => (operands, false),
            Cfg::Any(operands) => (operands, true),
        };
        let truths: Vec<_> = operands.iter().map(Cfg::without_features).collect();
        let truth = if truths.contains(&Some(settles)) {
            Some(settles)
        } else {
            truths.iter().all(Option::is_some).then_some(!settles)
        };
        truth.map(|truth| truth != matches!(self, Cfg::Not(_)))
    }

    /// Whether it asks for a feature or an option whose name passes `test`.
    pub fn asks_for(&self, test: &impl Fn(&str) -> bool) -> bool {
        match self {
            Cfg::Feature(name) | Cfg::Other(name) => test(name),
            Cfg::Not(_) => false,
            Cfg::All(operands) | Cfg::Any(operands) => operands.iter().any(|operand| operand.asks_for(test)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn predicates_are_decided_as_far_as_features_do() {
        let without_features = |predicate| super::Cfg::parse(predicate).without_features();
        assert_eq!(without_features(r#"all(unix, feature = "cuda")"#), Some(false));
        assert_eq!(without_features(r#"any(not(feature = "cuda"), windows)"#), Some(true));
        assert_eq!(without_features(r#"any(feature = "a", feature = "b",)"#), Some(false));
        assert_eq!(without_features(r#"all(not(feature = "ci"), target_os = "linux")"#), None);
    }
}
