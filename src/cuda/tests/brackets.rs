//! Brackets that change no meaning change no lowering, though the grammar cannot tell a type from a value.

use super::*;
use crate::model::outline::Outline;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn lowered(code: &str) -> String {
    let fixture = Fixture::of(&format!("template <class T> void f(float* p, int n, Row r) {{ n = {code}; }}"));
    let body = fixture.body("f");
    Outline(&body.locals).expr(&body.value) + if body.flaw.is_some() { " FLAW" } else { "" }
}

/// One expression, with no more brackets than it needs, and with some that a macro would add.
#[derive(Clone, Debug)]
struct Spelling {
    plain: String,
    bracketed: String,
    precedence: u8,
}

const PREFIX: u8 = 12;
const ATOM: u8 = 13;

impl Spelling {
    /// Each `#` in the `form` is one of the `operands`, which need the precedence beside them.
    fn of(form: &str, precedence: u8, operands: &[(&Spelling, u8)]) -> Spelling {
        let fill = |text: fn(&Spelling) -> &String| {
            operands.iter().fold(form.to_owned(), |form, (operand, least)| match text(operand) {
                text if operand.precedence < *least => form.replacen('#', &format!("({text})"), 1),
                text => form.replacen('#', text, 1),
            })
        };
        Spelling { plain: fill(|it| &it.plain), bracketed: fill(|it| &it.bracketed), precedence }
    }
}

fn spellings() -> impl Strategy<Value = Spelling> {
    use proptest::sample::select;
    let atoms = select(
        &[
            "n",
            "2",
            "ROWS",
            "width",
            "r.size",
            "threadIdx.x",
            "T::kRows",
            "Shape<T>::ROWS",
            "sizeof(T)",
            "is_same<T, int>::value",
            "r.next->size",
        ][..],
    );
    atoms.prop_map(|atom| Spelling::of(atom, ATOM, &[])).prop_recursive(5, 16, 3, |inner| {
        let binary = [("*", 11), ("/", 11), ("+", 10), ("-", 10), ("<<", 9), (">>", 9), ("<", 8), (">", 8), ("==", 7)];
        let binary = select([&binary[..], &[("&", 6), ("&&", 3), ("||", 2)]].concat());
        let around = select(
            &[
                "p[#]",
                "table[#]",
                "g(#)",
                "g<T>(#)",
                "std::abs(#)",
                "r.at(#)",
                "r.cells[#].x",
                "rows[#][n]",
                "T::at(#)",
                "min(n, #)",
                "g<ROWS, 2>(#)",
                "static_cast<int>(#)",
            ][..],
        );
        prop_oneof![
            4 => (inner.clone(), binary, inner.clone()).prop_map(|(left, (op, level), right)| {
                // Only the names' meanings tell `a < b > (c)` from a call.
                let least = level + u8::from(matches!(op, "<" | ">"));
                Spelling::of(&format!("# {op} #"), level, &[(&left, least), (&right, level + 1)])
            }),
            2 => (around, inner.clone()).prop_map(|(form, one)| Spelling::of(form, ATOM, &[(&one, 0)])),
            1 => (select(&["- #", "* #", "~ #", "! #", "(int) #", "(size_t) #"][..]), inner.clone())
                .prop_map(|(form, one)| Spelling::of(form, PREFIX, &[(&one, PREFIX)])),
            1 => (inner.clone(), inner.clone(), inner.clone())
                .prop_map(|(test, yes, no)| Spelling::of("# ? # : #", 1, &[(&test, 2), (&yes, 1), (&no, 1)])),
            4 => inner.prop_map(|one| Spelling { bracketed: format!("({})", one.bracketed), ..one }),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn spare_brackets_change_nothing(Spelling { plain, bracketed, .. } in spellings()) {
        prop_assert!(!lowered(&plain).contains("FLAW"));
        prop_assert_eq!(lowered(&plain), lowered(&bracketed));
    }
}

#[test]
fn a_type_in_brackets_is_a_cast() {
    for cast in ["(std::size_t) *p", "(Row (*)[4]) &n", "(decltype(n)) *p", "(typename T::Item) *p"] {
        assert!(lowered(cast).contains("(as "), "{cast}");
    }
}
