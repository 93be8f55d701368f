//! Valid source parses, and broken source says so.

use super::*;

const KERNEL: &str = "__global__ void below() { last(); }\n";

#[test]
fn valid_statements_parse_and_keep_their_calls() {
    for statement in [
        "seen(offsetof(Grid, rows[2].width));",
        "auto* all = new const Tile<int, 2>* const[seen()];",
        "Table table{[&](int i) { return seen(i); }, [] { }};",
        "auto b = decltype(n){seen()} + decltype(n)(1);",
        "struct View { int operator[](int i) const { return seen(i); } };",
        "run([*this] __host__ __device__ () { seen(); });",
        "Size size{.rows{seen()}, .columns = 2};",
        "switch (n) { case 'a' ... 'z': seen(); }",
        "if constexpr (requires { n.size(); }) seen();",
        "auto add = []<class T>(T a) requires Small<T> && (sizeof(T) > 1) { seen(a); };",
        "seen(operator*(), operator==(n), n.operator+(1));",
        "int last = (n = seen(), n += 1, n);",
        "while ((n += seen(), n < 4)) {}",
        "(grid.*step)(seen()); (row->*step)(1);",
        "__typeof__(n) copy = seen();",
        "if !consteval { seen(); }",
        "n = n ? seen() : throw Empty{};",
        "using std::min, std::max; seen();",
        "n = __builtin_bit_cast(int, seen()) + *va_arg(list, const char*);",
        "format(\"{rows}\", \"rows\"_a = seen());",
        "seen(\"rows\"s + name);",
        "n = (unsigned{1} << seen());",
        "n = 8 - sizeof...(Rest) - seen();",
        "std::vector<std::pair<Key, std::vector<Node>>> all; seen();",
        "seen(Layout<cute::Shape<cute::_1, cute::Int<n>>>{});",
        "seen(Layout<Shape<cute::_1, Int<n> > >{});",
        "seen(get<0, 2>(n), Tile<Layout<Shape<_2, _2>>>{});",
        "scale<<<n, WIDTH < 1024 ? WIDTH : 1024, 0, stream>>>(seen());",
        "scale<<<n, WIDTH < LIMIT ? WIDTH : LIMIT>>>(seen());",
        "scale<<<1, 1, FIRST < SECOND>>>(seen());",
        "scale<<<1, size<Shape<Int<4>>>(), 0, stream>>>(seen());",
        "if (threadIdx.x < blockDim.x >> n || rows.size() < LIMIT >> n) seen();",
        "const bool wide = true; seen(pick<n, wide ? 8 : 4>());",
        "MISSING_STEP grid.rows = seen(); { MISSING_STEP MISSING_REST }",
        "MISSING_SWITCH(n, MISSING_CASE(1, [&] { other(); }) MISSING_CASE(2, [&] { seen(); }));",
        "\n#ifdef __OBJC__\n@try { other(); } @finally {}\n#endif\nseen();",
        "delete[] (rows[seen()]);",
        "co_await queue.ready; co_yield seen();",
        "\n#define UNROLL #pragma unroll\nUNROLL for (; n < 4; n++) seen();",
        "MISSING_CHECK(unsigned long, Row*, seen(), <, 2);",
        "MISSING_DISPATCH(n, Real, { Real x = 0; seen(x); });",
        "MISSING_EITHER(n, (seen();), (other();))",
    ] {
        let fixture = Fixture::of(&format!("void f(int n) {{ {statement} }}"));
        assert_eq!(fixture.flaws(), [], "{statement}");
        assert!(fixture.calls("f").iter().any(|call| call.starts_with("seen(")), "{statement}");
    }
}

#[test]
fn a_bare_list_between_chevrons_is_a_dim3() {
    let fixture = Fixture::of("void f() { k<<<{2, 3}, {4}>>>(); }");
    let outline = crate::model::outline::Outline(&[]).expr(&fixture.body("f").value);
    assert_eq!(outline, "(Block (Launch k (Call dim3 2:I32 3:I32) (Call dim3 4:I32)))");
}

#[test]
fn a_constraint_is_not_the_body() {
    for head in [
        "template <class T> requires requires(T t) { t.size(); } void f(T t)",
        "template <class T> requires (sizeof(T) > 2) || std::integral<T> void f(T t)",
        "template <class T> auto f(T t) -> int requires requires { typename T::Row; }",
    ] {
        let fixture = Fixture::of(&format!("{head} {{ seen(); }}"));
        assert_eq!((fixture.calls("f"), fixture.flaws()), (vec!["seen()"], Vec::new()), "{head}");
    }
}

#[test]
fn a_missing_macro_may_name_a_function() {
    let fixture = Fixture::of("MISSING_CASE(Pond, drains)\n(State& state) { seen(state); }");
    assert_eq!((fixture.calls("MISSING_CASE"), fixture.flaws()), (vec!["seen(state)"], Vec::new()));
}

#[test]
fn a_string_is_broken_only_if_it_is_whole() {
    for (text, flaws) in [
        ("__global__ void k(int* a) { seen(); a[0] = a[1] __holeop a[2]; }", &[FlawKind::Unfinished][..]),
        ("__global__ void k(int* a) { seen(); if (a) {", &[FlawKind::Unfinished; 2]),
        ("__global__ void k(int* a) { seen(); a[0] = ; }", &[FlawKind::Syntax]),
    ] {
        let mut fixture = Fixture::files(&[("lib.rs", text)]);
        let (literal, offsets) = (Span::new(fixture.id("lib.rs"), 0..text.len()), (0..=text.len() as u32).collect());
        fixture.embedded.push(EmbeddedCuda { literal, text: text.into(), offsets });
        fixture.run();
        assert_eq!((fixture.calls("k"), fixture.flaws()), (vec!["seen()"], flaws.to_vec()), "{text}");
    }
}

#[test]
fn damage_is_a_flaw_and_the_code_below_is_still_read() {
    for damage in [
        "<<<<<<< ours\nint a;\n||||||| base\n=======\nint b;\n>>>>>>> theirs",
        "#ifdef FAST",
        "#endif",
        "#else",
        "const char* text = R\"(never closed",
        "/* never closed",
        "int\u{a0}a;",
        "int a = 1",
    ] {
        let fixture = Fixture::of(&format!("{damage}\n{KERNEL}"));
        assert!(fixture.flaws().contains(&FlawKind::Syntax), "{damage}");
        assert_eq!(fixture.calls("below"), ["last()"], "{damage}");
    }
}

#[test]
fn both_sides_of_a_conflict_are_read() {
    let fixture = Fixture::of("void f() {\n<<<<<<< a\n  if (x) { ours(); }\n=======\n  theirs();\n>>>>>>> b\n}");
    assert_eq!(fixture.calls("f"), ["ours()", "theirs()"]);
}

#[test]
fn text_that_is_no_code_is_a_flaw() {
    for text in ["oid sha256:4d7a\nsize 12345\n", "../../common/reduce.cu", "#if 0\nnever closed"] {
        assert_eq!(Fixture::of(text).flaws(), [FlawKind::Syntax], "{text}");
    }
    assert_eq!(Fixture::of("/*\n<<<<<<< drawn\n=======\n*/\nint größe; // \u{a0}\nMISSING_NAMESPACE_END").flaws(), []);
}
