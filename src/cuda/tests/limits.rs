use super::*;

/// The flaws of a file that also holds a sound kernel, on a stack as large as a worker's.
fn flaws(text: String) -> Vec<FlawKind> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 20).build().expect("a pool starts");
    pool.install(|| {
        let fixture = Fixture::of(&format!("{text}\n__global__ void sound() {{ last(); }}"));
        assert_eq!(fixture.calls("sound"), ["last()"]);
        fixture.flaws()
    })
}

#[test]
fn a_macro_that_doubles_is_refused() {
    for (body, start) in [("M{}(x) M{}(x)", "x"), ("M{}(x x)", "x"), ("M{}(x##x)", "x"), ("M{}(x) M{}(x)", "")] {
        let defines: String =
            (1..40).map(|n| format!("#define M{n}(x) {}\n", body.replace("{}", &(n - 1).to_string()))).collect();
        let found = flaws(format!("#define M0(x) {start}\n{defines}int a = M39(1);"));
        assert!(matches!(found[..], [FlawKind::MacroBudget(_)]), "{body}: {found:?}");
    }
}

#[test]
fn nesting_is_refused_past_the_limit_and_not_before() {
    let shapes = [
        ("x = ", "(", "1", ")", ";"),
        ("", "{", "", "}", ""),
        ("x = ", "ID(", "1", ")", ";"),
        ("x = ", "x + ", "1", "", ";"),
        ("x = ", "!", "1", "", ";"),
        ("", "A<int, ", "int", ">", " a;"),
    ];
    for (before, open, middle, close, after) in shapes {
        let nested = |depth| {
            format!(
                "#define ID(x) x\nvoid f() {{ {before}{}{middle}{}{after} }}",
                open.repeat(depth),
                close.repeat(depth)
            )
        };
        assert_eq!(flaws(nested(200)), [], "{open}");
        assert!(flaws(nested(MAX_NESTING + 10)).contains(&FlawKind::Nesting), "{open}");
    }
    let conditionals = |depth| flaws("#ifdef A\nint a;\n".repeat(depth) + &"#endif\n".repeat(depth));
    assert_eq!([conditionals(200), conditionals(MAX_NESTING + 10)], [vec![], vec![FlawKind::Nesting]]);
}

#[test]
fn long_flat_code_is_not_nesting() {
    for (open, element, close) in [
        ("", "if (x < 1) g(); else ", "h();"),
        ("switch (x) {", "case A::B: ", "g(); }"),
        ("switch (x) {", "case -1: g(); break; ", "}"),
        ("", "if (x < 1) { } ", ""),
    ] {
        assert_eq!(flaws(format!("void f() {{ {open}{}{close} }}", element.repeat(3 * MAX_NESTING))), [], "{element}");
    }
}

/// Each of these once gave a tree as deep as it is long, which overflowed the stack of whatever walked or freed it.
#[test]
fn flat_text_gives_a_shallow_tree() {
    let shapes = [
        ("#if A\n", "g();\n#elif B\n", "#endif\n"),
        ("x = 1 +\n#if A\n", "2\n#elif B\n", "#else\n3\n#endif\n;"),
        ("int a", "[1]", ";"),
        ("int a[1];", "int a[sizeof a];", ""),
        ("typedef int T;", "typedef int T[sizeof(T)];", "T a;"),
    ];
    for (open, element, close) in shapes {
        let fixture = Fixture::of(&format!("void f() {{\n{open}{}{close}\n}}", element.repeat(2 * MAX_NESTING)));
        let (printed, mut depth) = (format!("{:?}", fixture.body("f")), 0);
        let depths = printed.bytes().map(|byte| {
            depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
            depth
        });
        assert!(depths.max() < Some(MAX_NESTING as i32), "{element}");
        assert_eq!(fixture.flaws(), [], "{element}");
    }
}

#[test]
fn a_table_of_numbers_is_not_parsed() {
    let fixture = Fixture::of(&format!("void f() {{ float t[] = {{ {} }}; }}", "-1.5f, ".repeat(5000)));
    let mut count = 0;
    fixture.body("f").value.walk(&mut |_| count += 1);
    assert_eq!((count, fixture.flaws()), (4, Vec::new()));
}

#[test]
fn a_variant_at_the_end_of_a_file_is_no_variant_of_itself() {
    assert_eq!(Fixture::of("struct a {\n#ifdef A\nint b; }\n#endif\n").flaws(), [FlawKind::Syntax]);
}

#[test]
fn no_truncation_is_an_internal_failure() {
    let text = r#"#define K(T, n) template <class U> __global__ void n##_k(T* p) { asm("a" : "=r"(p[0])); }
        namespace a { typedef struct alignas(8) { int a[2], b : 1; } S; enum E { A = 1 }; using I = S*; }
        #ifdef X /* cuda-ok: é */
        K(float, f)
        #else
        struct C { C() : a{1} {} int operator()(int x) { switch (x) { case 1: return [&] { return T(x); }(); } } };
        #endif
        extern "C" void g(int (*f)(int)) { dim3 b(f, 'a'); k<<<b, 1>>>(R"(x)", new int[2]); }"#;
    let cuts = text.char_indices().flat_map(|(at, _)| [&text[..at], &text[at..]]);
    for cut in cuts {
        assert!(!Fixture::of(cut).flaws().contains(&FlawKind::Internal), "{cut}");
    }
}
