use super::*;

#[test]
fn a_half_typed_statement_costs_only_itself() {
    let broken = ["let x = ;", "x.;", "let = 3;", "g(1, ;", "x +* / 2;", "let s = \"open;", "if x {", "g(1));", "x[1;"];
    for statement in broken {
        let text =
            format!("fn f() {{\n    before();\n    {statement}\n    after();\n}}\n\nfn next() {{\n    last();\n}}");
        let fixture = Fixture::of(&text);
        let calls = fixture.calls("f");
        assert!(calls.contains(&"before()") && calls.contains(&"after()"), "{statement}: {calls:?}");
        assert_eq!(fixture.calls("next"), ["last()"], "{statement}");
        assert!(fixture.flaws().contains(&FlawKind::Syntax), "{statement}");
    }
}

#[test]
fn a_half_typed_item_costs_only_itself() {
    for item in
        ["fn", "fn g(a: ", "struct S {", "impl X for", "use a::", "const N: u8 =", "pub", "#[derive(", "/* open", "}"]
    {
        let fixture = Fixture::of(&format!("fn first() {{\n    a();\n}}\n\n{item}\n\nfn last() {{\n    z();\n}}"));
        assert!(fixture.names().contains(&"last"), "{item}");
        assert_eq!([fixture.calls("first"), fixture.calls("last")], [["a()"], ["z()"]], "{item}");
    }
}

#[test]
fn what_is_valid_has_no_flaw() {
    let fixture = Fixture::of(
        "fn a() { #![allow(unused)] g(); macro_rules! m { ($n:ident) => { fn local($n) {} } } let code = quote! { fn #name() {} fn made() { #body } }; }
        proptest! { #[test] fn b(n in 0..9) { h(n); } }",
    );
    assert_eq!((fixture.names(), fixture.flaws()), (vec!["a", "b"], Vec::new()));
    assert_eq!([fixture.calls("a"), fixture.calls("b")], [["g()"], ["h(n)"]]);
}

#[test]
fn no_truncation_is_an_internal_failure() {
    let text = r##"macro_rules! m { ($($n:ident: $t:ty),*) => { paste! { $(fn [<a $n:upper>](x: $t) {})* } } }
        m!(é: u8); use a::{b as c}; #[repr(C)] struct S<'a>(&'a u8); extern "C" { #[link_name = "x"] fn g(); }
        impl<T> X for S<T> { fn f(&mut self) -> u8 { /* é */ self.a[1] += r#"é"#.h::<u8>('é', 1e-3); launch!(m.k<<<1>>>(&mut x.y));
        println!("{0} {x:?}", "__global__ void k() {}"); match n { A | B if c => 1, _ => matches!(a, B) } } }"##;
    for cut in text.char_indices().flat_map(|(at, _)| [&text[..at], &text[at..]]) {
        assert!(!Fixture::of(cut).flaws().contains(&FlawKind::Internal), "{cut}");
    }
}

#[test]
fn a_conflict_is_a_flaw_and_both_of_its_sides_are_read() {
    let fixture = Fixture::of("fn f() {\n<<<<<<< HEAD\n    ours();\n=======\n    theirs();\n>>>>>>> it's mine\n}");
    assert_eq!((fixture.calls("f"), fixture.flaws()), (vec!["ours()", "theirs()"], vec![FlawKind::Syntax]));
    assert_eq!(Fixture::of("const SHOWN: &str = \"\n<<<<<<< HEAD\n\";").flaws(), []);
}

#[test]
fn the_syntax_of_earlier_editions_parses() {
    let fixture = Fixture::of("fn f(each: &mut FnMut(u8)) { let last: Box<Fn() -> u8 + Send> = try!(seen()); }");
    assert_eq!((fixture.calls("f"), fixture.flaws()), (vec!["seen()"], Vec::new()));
}
