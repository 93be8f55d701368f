use super::*;
use crate::model::outline::Outline;

/// Each case is the body of a function, with what it lowers to.
fn check(prelude: &str, cases: &[(&str, &str)]) {
    let lowered = |code: &str| {
        let fixture = Fixture::of(&format!("{prelude}\ntemplate <class T> void f(float* p, int n) {{\n{code}\n}}"));
        let body = fixture.body("f");
        let ExprKind::Block { statements, .. } = &body.value.kind else { panic!("a body is a block") };
        let outlines: Vec<_> = statements.iter().map(|statement| Outline(&body.locals).expr(statement)).collect();
        outlines.join(" ") + if body.flaw.is_some() { " FLAW" } else { "" }
    };
    let wrong =
        cases.iter().map(|(code, wanted)| (code, wanted, lowered(code))).filter(|(_, wanted, got)| *wanted != got);
    let wrong: String =
        wrong.map(|(code, wanted, got)| format!("{code}\n  wanted {wanted}\n  got    {got}\n")).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn forms_that_the_grammar_lacks() {
    check(
        "",
        &[
            ("ref<float>{p[1]} += 2.f;", "(Add= (Call ref<F32> (Index p#0 1:I32)) 2:F32)"),
            ("g(::operator new(4)); operator delete(p);", "(Call g (new new 4:I32)) (Delete p#0)"),
        ],
    );
}

#[test]
fn literals_have_the_types_that_c_gives_them() {
    check(
        "",
        &[
            (
                "g(1, 1u, 1L, 1ull, 0xffffffff, 4294967295, 010, 0b11, 1'000);",
                "(Call g 1:I32 1:U32 1:I64 1:U64 4294967295:U32 4294967295:I64 8:I32 3:I32 1000:I32)",
            ),
            (
                "g(0.5, .5f, 1e2, 0x1p-1f, -1.F, 'a', '\\n');",
                "(Call g 0.5:F64 0.5:F32 100:F64 0.5:F32 (Negate 1:F32) 97:I8 10:I8)",
            ),
            (
                r#"g("a\n" "b", R"x(")x", NULL, nullptr, true);"#,
                r#"(Call g Text("a\nb") Text("\"") Null Null Bool(true))"#,
            ),
        ],
    );
}

#[test]
fn every_cast_is_a_cast() {
    check(
        "",
        &[
            ("(float)n; float(n); static_cast<float>(n);", "(as F32 n#1) (as F32 n#1) (as F32 n#1)"),
            ("n = unsigned(n) + size_t(n) + T(n);", "(= n#1 (Add (Add (as U32 n#1) (as size_t n#1)) (as T n#1)))"),
            ("reinterpret_cast<const float4*>(p)[n];", "(Index (as *const float4 p#0) n#1)"),
            (
                "n = (unsigned long long)-n + (uint8_t)*p;",
                "(= n#1 (Add (as U64 (Negate n#1)) (as uint8_t (Deref p#0))))",
            ),
            ("n = (half)(n) * (T)(n);", "(= n#1 (Mul (as half n#1) (as T n#1)))"),
            ("using U = double; n = U(n) + float{1};", "(= n#1 (Add (as F64 n#1) (as F32 1:I32)))"),
        ],
    );
}

#[test]
fn what_only_looks_like_a_type_is_a_value() {
    check(
        "",
        &[
            ("n = (n) * 2 + (WIDTH) - 1;", "(= n#1 (Sub (Add (Mul n#1 2:I32) WIDTH) 1:I32))"),
            ("g(n < a || n > (b));", "(Call g (Or (Lt n#1 a) (Gt n#1 b)))"),
            ("g(threadIdx.x < a && b > (c));", "(Call g (And (Lt (.x threadIdx) a) (Gt b c)))"),
            (
                "dim3 a(n), b(n * n, 2), c(n * n);",
                "(let a#2:dim3 (Call dim3 n#1)) (let b#3:dim3 (Call dim3 (Mul n#1 n#1) 2:I32)) \
          (let c#4:dim3 (Call dim3 (Mul n#1 n#1)))",
            ),
            (
                "g(n); g(*p); g(&n); g(p[n]);",
                "(Call g n#1) (Call g (Deref p#0)) (Call g (Address n#1)) (Call g (Index p#0 n#1))",
            ),
            ("g<T>(n); a::g<2>(p);", "(Call g<T> n#1) (Call a::g<2:I32> p#0)"),
            (
                "g(sizeof(n), sizeof(T), sizeof(int*), sizeof p[0]);",
                "(Call g (sizeof I32) (sizeof T) (sizeof *I32) (sizeof Unknown))",
            ),
        ],
    );
}

#[test]
fn declarations_keep_scope_type_and_storage() {
    check(
        "",
        &[
            ("int n = 1; { int n = n; } n;", "(let n#2:I32 1:I32) (Block (let n#3:I32 n#2)) n#2"),
            ("__shared__ float a[2][3];", "(let Shared a#2:[[F32;3:I32];2:I32])"),
            ("extern __shared__ __align__(16) char a[]; int b;", "(let DynamicShared a#2:[I8;]) (let b#3:I32)"),
            (
                "extern __shared__ float a[64], b[][8], c;",
                "(let Shared a#2:[F32;64:I32]) (let DynamicShared b#3:[[F32;8:I32];]) (let Shared c#4:F32)",
            ),
            ("static const float *__restrict__ a, b{1};", "(let Static a#2:*const F32) (let Static b#3:F32 1:I32)"),
            (
                "auto& r = *p; auto [a, b] = g();",
                "(let r#2:&Unknown (Deref p#0)) (let a#3:Unknown|b#4:Unknown (Call g))",
            ),
            ("void* args[] = {&p, &n};", "(let args#2:[*Void;] (Array (Address p#0) (Address n#1)))"),
            ("typename A<B<T, N + 1>>::C c;", "(let c#2:A::C<B<T,(Add N 1:I32)>>)"),
            (
                "Config c = {.grid = n}; g(dim3{1, 2});",
                "(let c#2:Config (Record n#1)) (Call g (Call dim3 1:I32 2:I32))",
            ),
        ],
    );
}

#[test]
fn control_flow() {
    check(
        "",
        &[
            (
                "for (int i = 0; i < n; ++i) continue;",
                "(Block (let i#2:I32 0:I32) (Loop (Lt i#2 n#1) (Continue) (Add= i#2 1:I32)))",
            ),
            ("for (auto x : p) g(x); for (;;) break;", "(Loop p#0 (Call g x#2)) (Loop (Break))"),
            ("do { n--; } while (n); do { g(); } while (0);", "(Loop n#1 (Block (Sub= n#1 1:I32))) (Block (Call g))"),
            ("if constexpr (A) g(); else if (n) return;", "(#If A (Call g) (If n#1 (Return)))"),
            ("if (int e = g()) return e;", "(Block (let e#2:I32 (Call g)) (If e#2 (Return e#2)))"),
            (
                "switch (n) { case 1: case 2: g(); break; default: { h(); break; } }",
                "(Match n#1 (1:I32|2:I32 (Block (Call g)))(_ (Block (Block (Call h)))))",
            ),
            (
                "auto g = [=] __device__ (int i) { return i; };",
                "(let g#3:Unknown (DeviceClosure (Block (Return i#2))))",
            ),
        ],
    );
}

#[test]
fn cuda_and_cpp_forms() {
    check(
        "",
        &[
            (
                "k<T><<<1, n, 0, s>>>(p); k << <1, 2 >> >();",
                "(Launch k<T> 1:I32 n#1 0:I32 s p#0) (Launch k 1:I32 2:I32)",
            ),
            (
                r#"asm volatile("red.add " "[%0];" :: "l"(p) : "memory"); asm("mov" : "=r"(n));"#,
                r#"(Asm "red.add [%0];" p#0) (Asm "mov" n#1)"#,
            ),
            ("delete[] new float*[n]; new (p) T(1);", "(Delete (new F32 n#1)) (new@ T p#0 1:I32)"),
            ("a->b.template c<T>(n);", "(.c() (.b a) n#1)"),
            ("static_assert(sizeof(T) > 1, \"\"); assert(n and \"why\");", "(Call assert (And n#1 Text(\"why\")))"),
            ("PRAGMA_UNROLL for (;;) {} CHECK(n) g();", "(Loop (Block)) (Call CHECK n#1) (Call g)"),
            ("struct L { int m(int a) { return a; } };", "(Closure (Block (Return a#2)))"),
        ],
    );
}

#[test]
fn macros_are_marked_where_they_give_a_whole() {
    check(
        "#define SQ(x) ((x) * (x))\n#define TWO(x) g(x); h(x)\n#define ONCE(x) do { g(x); } while (0)\n#define G g",
        &[
            ("n = SQ(n) + 1;", "(= n#1 (Add (Expansion (Mul n#1 n#1)) 1:I32))"),
            ("TWO(n); G(n);", "(Expansion (Block (Call g n#1) (Call h n#1))) (Call g n#1)"),
            ("ONCE(n);", "(Expansion (Block (Call g n#1)))"),
        ],
    );
}

#[test]
fn every_branch_that_could_be_live_is_there() {
    check(
        "#ifdef LOUD\n#define LOG(x) puts(x)\n#else\n#define LOG(x)\n#endif",
        &[
            (
                "#if __CUDA_ARCH__ < 800\nint v = 1;\n#else\nlong v = 2;\n#endif\nv;",
                "(#If (Other) (Block (let v#2:I64 1:I32)) (Block (let v#2:I64 2:I32))) v#2",
            ),
            ("#if 0\ng();\n#elif defined(__CUDACC__)\nh();\n#else\ni();\n#endif", "(Call h)"),
            (
                "#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\ng(); }",
                "(#If (Other) (Block (If b (Block (Call g)))) (Block (If a (Block (Call g)))))",
            ),
            ("n =\n#ifdef A\ng()\n#else\n0\n#endif\n;", "(#If (Other) (Block (= n#1 0:I32)) (Block (= n#1 (Call g))))"),
            ("LOG(p);", "(#If (Other) (Block) (Block (Call puts p#0)))"),
        ],
    );
}

#[test]
fn spans_are_where_tokens_are_spelled() {
    let fixture = Fixture::of(
        "#define ADD(p, v) atomicAdd(p, v * 0.5)\n#define N 4\nvoid f(float* p) { ADD(p, g(1)); h(p[0] * N); }",
    );
    assert_eq!(fixture.calls("f"), ["atomicAdd(p, v * 0.5)", "g(1)", "h(p[0] * N)"]);
    let mut others = Vec::new();
    fixture.body("f").value.walk(&mut |expr| {
        if matches!(expr.kind, ExprKind::Binary(..) | ExprKind::Expansion(_)) {
            others.push(fixture.sources.text(expr.span));
        }
    });
    assert_eq!(others, ["ADD(p, g(1))", "* 0.5", "p[0] * N", "N"]);
}

#[test]
fn a_half_typed_body_keeps_its_other_statements() {
    let fixture = Fixture::of("void f() {\n  before();\n  int x = g(1,\n  ;\n  after();\n}\nvoid next() { last(); }");
    assert!(fixture.body("f").flaw.is_some());
    assert!(["before()", "after()"].iter().all(|call| fixture.calls("f").contains(call)));
    assert_eq!(fixture.calls("next"), ["last()"]);
}
