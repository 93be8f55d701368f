use super::*;

#[test]
fn an_expression_stays_one_operand() {
    check(
        "macro_rules! twice { ($e:expr) => { $e * 2 } }",
        &[("twice!(n + 1)", "(Expansion (Block (Mul (Add n#0 Int(1, None)) Int(2, None))))")],
    );
}

#[test]
fn the_first_rule_that_matches_is_taken() {
    let rules = "macro_rules! m {
        (@in $x:tt) => { inner($x) };
        ($e:expr) => { value($e) };
        (mut $e:expr) => { changed($e) };
        ($name:ident : $t:ty) => { $name as $t };
        ($($k:literal => $v:expr),+ $(,)?) => { [$(($k, $v)),+] };
        ($($all:tt)*) => { other() };
    }";
    check(
        rules,
        &[
            ("m!(@in n)", "(Expansion (Block (Call inner n#0)))"),
            ("m!(a::g::<A, B>(n))", "(Expansion (Block (Call value (Call a::g<A,B> n#0))))"),
            ("m!(|a, b| a)", "(Expansion (Block (Call value (Closure a#1))))"),
            ("m!(mut n)", "(Expansion (Block (Call changed n#0)))"),
            ("m!(n: Pair<A, B>)", "(Expansion (Block (as Pair<A,B> n#0)))"),
            ("m!(1u8 => n, 2u8 => g(),)", "(Expansion (Block (Array (Tuple 1:U8 n#0) (Tuple 2:U8 (Call g)))))"),
            ("m!(n; n)", "(Expansion (Block (Call other)))"),
        ],
    );
}

#[test]
fn a_macros_variables_are_its_own() {
    check(
        "macro_rules! m { ($e:expr) => { let n = g(); h(n, $e); } } macro_rules! free { () => { n() } }",
        &[
            ("m!(n); n", "(Expansion (Block (let n#1:Unknown (Call g)) (Call h n#1 n#0))) n#0"),
            ("free!()", "(Expansion (Block (Call n)))"),
            (
                "macro_rules! near { () => { n } } let n = 1u8; near!()",
                "(let n#1:Unknown 1:U8) (Expansion (Block n#0))",
            ),
        ],
    );
}

#[test]
fn a_macro_is_found_in_another_file_and_under_an_alias() {
    let fixture = Fixture::files(&[
        (
            "a/lib.rs",
            "macro_rules! push { ($b:ident, $($a:expr),*) => { $($b.arg(&$a);)* } } macro_rules! bail { () => { ours() } }",
        ),
        ("b/far.rs", "macro_rules! push { ($($t:tt)*) => { far() } }"),
        (
            "a/user.rs",
            "use crate::{push as p, Other};\nuse anyhow::bail;\nfn f() { p!(b, x, y); } fn g() { bail!(); crate::bail!(); }",
        ),
    ]);
    assert_eq!(fixture.outline("f"), "(Expansion (Block (.arg() b (Borrow x)) (.arg() b (Borrow y))))");
    assert_eq!(fixture.outline("g"), "(Macro) (Expansion (Block (Call ours)))");
}

#[test]
fn of_equally_near_namesakes_the_exported_one_is_meant() {
    let fixture = Fixture::files(&[
        ("a.rs", "macro_rules! go { () => { private() } }"),
        ("b.rs", "#[macro_export]\nmacro_rules! go { () => { exported() } }"),
        ("c.rs", "fn f() { crate::go!() }"),
    ]);
    assert_eq!(fixture.outline("f"), "(Expansion (Block (Call exported)))");
}

#[test]
fn a_stand_in_for_builds_without_cuda_is_passed_over() {
    let both = "#[cfg(feature = \"cuda\")]\nmacro_rules! m { () => { real() } }\n\
                #[cfg(not(feature = \"cuda\"))]\n#[macro_export]\nmacro_rules! m { () => { stub() } }";
    check(both, &[("m!()", "(Expansion (Block (Call real)))")]);
}

#[test]
fn macros_make_items_and_paste_their_names() {
    let fixture = Fixture::of(
        r#"macro_rules! import { ($($name:ident $t:ty),*) => { paste::paste! { extern "C" {
            $(#[link_name = concat!("c_", stringify!($name))] fn [<run_ $name:snake>](x: $t);)*
        } } } }
        macro_rules! op { ($op:ident) => { impl Op for $op { fn go() { paste! { [<run_ $op:lower>](1) } } } } }
        import!(AddOne f32, Neg *const u8);
        op!(Neg);"#,
    );
    assert_eq!(fixture.names(), ["run_add_one", "run_neg", "go"]);
    let import = fixture.function("run_neg");
    assert_eq!(import.linkage, Linkage::Imported("c_Neg".into()));
    assert_eq!(import.signature.get().params[0].spelling, "*const u8");
    assert_eq!(fixture.sources.text(fixture.item("run_neg").name_span), "import!(AddOne f32, Neg *const u8)");
    assert_eq!(fixture.item("go").owner.as_ref().map(|owner| owner.name.as_str()), Some("Neg"));
    assert_eq!(fixture.outline("go"), "(Block (Call run_neg Int(1, None)))");
    assert!(fixture.function("go").mentions(Mention::call("run_neg")));
}

#[test]
fn spans_lie_in_the_macros_body() {
    let fixture = Fixture::of("macro_rules! make { ($f:ident, $v:expr) => { fn $f() { g(1 + $v); } } }\nmake!(f, 2);");
    assert_eq!(fixture.calls("f"), ["g(1 + $v)"]);
    let mut sums = Vec::new();
    fixture
        .body("f")
        .value
        .walk(&mut |expr| sums.extend(matches!(expr.kind, ExprKind::Binary(..)).then_some(expr.span)));
    assert_eq!(fixture.sources.text(sums[0]), "1");
}

#[test]
fn an_edit_of_a_macro_redoes_only_its_users() {
    let mut fixture = Fixture::files(&[
        ("a.rs", "macro_rules! m { () => { old() } }"),
        ("b.rs", "fn f() { m!() }"),
        ("c.rs", "fn g() {}"),
    ]);
    let bystander = fixture.lowered.units[2].clone();
    fixture.write("a.rs", "macro_rules! m { () => { new() } }");
    fixture.run();
    assert_eq!(fixture.calls("f"), ["new()"]);
    assert!(Arc::ptr_eq(&bystander, &fixture.lowered.units[2]));
}

#[test]
fn fragments_need_no_separator() {
    let fixture = Fixture::of(
        "macro_rules! each { ($($t:ty)*) => { $(fn f(x: $t) {})* } }
        each!(u8 Vec<u8> &'a mut str [u8; 2] dyn Fn(u8) -> u8 (A, B));",
    );
    let spelling = |item: &Item| Some(item.function()?.signature.get().params[0].spelling.clone());
    let spellings: Vec<_> = fixture.items().filter_map(spelling).collect();
    assert_eq!(spellings, ["u8", "Vec<u8>", "&'a mut str", "[u8; 2]", "dyn Fn(u8)->u8", "(A, B)"]);
    check(
        "macro_rules! all { ($($e:expr)*) => { [$($e),*] } }",
        &[("all!(1u8 g() n)", "(Expansion (Block (Array 1:U8 (Call g) n#0)))")],
    );
}
