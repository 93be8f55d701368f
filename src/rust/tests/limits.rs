use super::*;

/// The flaws of a file that also holds a sound function.
fn flaws(text: String) -> Vec<FlawKind> {
    on_worker(|| {
        let fixture = Fixture::of(&format!("{text}\nfn sound() {{ last(); }}"));
        assert_eq!(fixture.calls("sound"), ["last()"]);
        fixture.flaws()
    })
}

#[test]
fn nesting_is_refused_past_the_limit_and_not_before() {
    let shapes = [
        ("", "(", "1", ")", ""),
        ("", "{", "", "}", ""),
        ("", "1 + (", "1", ")", ""),
        ("", "if x { g(); ", "", "}", ""),
        ("", "x + ", "1", "", ""),
        ("", "!", "1", "", ""),
        ("x", ".arg(&a, b)", "", "", ""),
        ("x", "()", "", "", ""),
        ("", "|a, b| ", "1", "", ""),
        ("", "g::<A, B>() + ", "1", "", ""),
        ("let x: ", "Vec<", "u8", ">", ";"),
        ("let x: ", "a < fn() -> b, ", "u8", ">", ";"),
        ("let x: ", "&", "u8", "", ";"),
        ("", "vec![", "1", "]", ""),
    ];
    for (before, open, middle, close, after) in shapes {
        let nested =
            |depth| format!("fn f() {{ {before}{}{middle}{}{after} }}", open.repeat(depth), close.repeat(depth));
        assert_eq!(flaws(nested(MAX_NESTING - 50)), [], "{open}");
        let unparsed = on_worker(|| Fixture::of(&nested(MAX_NESTING + 10)).lowered.units[0].flaws.clone());
        assert_eq!(unparsed.iter().map(|flaw| flaw.kind).collect::<Vec<_>>(), [FlawKind::Nesting], "{open}");
        assert!(flaws(nested(5 * MAX_NESTING)).contains(&FlawKind::Nesting), "{open}");
    }
    assert_eq!(flaws(format!("{}{}", "mod m {".repeat(5000), "}".repeat(5000))), [FlawKind::Nesting]);
}

#[test]
fn long_flat_code_is_not_nesting() {
    for (open, element, close) in [
        ("[", "a || b, ", "]"),
        ("[", "A << 1, ", "]"),
        ("match x {", "A::B | ", "C => 1 }"),
        ("match x {", "| A if a < b => 1, ", "}"),
        ("", "if a < b { g(); } ", ""),
        ("", "if a < b && c { if d { g(); } } else ", "{}"),
    ] {
        assert_eq!(flaws(format!("fn f() {{ {open}{}{close} }}", element.repeat(2 * MAX_NESTING))), [], "{element}");
    }
}

#[test]
fn a_macro_that_grows_for_ever_is_refused() {
    let doubling = "($($t:tt)*) => { m!{$($t)* $($t)*} }";
    let branching = "() => {}; (x $($t:tt)*) => { m!{$($t)*} m!{$($t)*} }";
    for place in ["@", "fn f() { @ }"] {
        let invoked = |rules, input: &str| {
            flaws(format!("macro_rules! m {{ {rules} }} {}", place.replace('@', &format!("m!{{{input}}}"))))
        };
        assert!(matches!(invoked(doubling, "x")[..], [FlawKind::MacroBudget(_), ..]), "{place}");
        assert!(matches!(invoked(branching, &"x ".repeat(40))[..], [FlawKind::MacroBudget(_), ..]), "{place}");
        assert_eq!(invoked("() => { m!{} }", ""), [FlawKind::Nesting], "{place}");
    }
}

#[test]
fn what_would_multiply_the_work_is_left_unknown() {
    let size = |code: String| {
        let (fixture, mut count) = (Fixture::of(&format!("fn f() {{ {code} }}")), 0);
        fixture.body("f").value.walk(&mut |_| count += 1);
        assert_eq!(fixture.flaws(), []);
        count
    };
    assert_eq!(size(format!("g([{0}], vec![{0}])", "-1.5, ".repeat(5000))), 5);
    assert!(size(format!("{}x{}", "format!(\"{0}{0}\", ".repeat(20), ")".repeat(20))) < 100);
}

#[test]
fn what_nests_a_little_in_each_expansion_is_refused_in_the_end() {
    let nested = |open: &str, core, close: &str| format!("{}{core}{}", open.repeat(200), close.repeat(200));
    for rule in [
        nested("paste! { ", "m!();", " }"),
        format!("let x: {};", nested("&", "[u8; m!()]", "")),
        format!("let {} = x;", nested("&", "A::<{ m!() }>", "")),
    ] {
        assert_eq!(flaws(format!("macro_rules! m {{ () => {{ {rule} }} }} fn f() {{ m!(); }}")), [FlawKind::Nesting]);
    }
}

#[test]
fn a_nested_attribute_is_not_followed() {
    let attribute = format!("{}x{}", "unsafe(a::".repeat(50_000), ")".repeat(50_000));
    assert_eq!(Fixture::of(&format!("#[{attribute}] fn f() {{}}")).names(), ["f"]);
}

#[test]
fn macros_that_stamp_out_a_large_interface_are_expanded() {
    let methods: String = (0..200).map(|n| format!("m{n} ")).collect();
    let calls = "a.b(c); ".repeat(20);
    let rules = format!("macro_rules! api {{ ($($m:ident)*) => {{ $(fn $m() {{ {calls} }})* }} }}");
    let fixture = Fixture::of(&(rules + &format!("api!({methods});").repeat(70)));
    assert_eq!((fixture.items().count(), &fixture.lowered.units[0].flaws[..]), (200 * 70, &[][..]));
}
