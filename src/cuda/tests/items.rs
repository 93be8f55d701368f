use super::*;
use crate::model::outline::Outline;

fn params(fixture: &Fixture, name: &str) -> String {
    let params = fixture.signature(name).params.iter();
    params.map(|param| format!("{}:{}", param.name, Outline(&[]).ty(&param.ty))).collect::<Vec<_>>().join(" ")
}

fn record<'f>(fixture: &'f Fixture, name: &str) -> &'f Record {
    let ItemKind::Record(record) = &fixture.item(name).kind else { panic!("`{name}` is no record") };
    record.get()
}

#[test]
fn finds_every_kind_of_declaration() {
    let fixture = Fixture::of(
        r#"namespace a::b { constexpr int N = 4, M = N; enum class E : char { X, Y = 3 }; }
        extern "C" { void prototype(int); }
        typedef struct { int x; } plain, *handle;
        typedef void (*callback)(int);
        using id = unsigned; using namespace a; static_assert(1, "");
        UNKNOWN_MACRO(x, y)
        template <class T, int K = (2 > 1)> struct S : Base<T> {
            S() : v{1}, w(2) {}
            ~S();
            T operator()(T x) const { return x; }
            static constexpr int C = 1;
        };
        template <class T> auto S<T>::late() -> T { return 0; }
        template __global__ void instance<float>(float*);
        dim3 block(256);
        TEST(Suite, adds) { }"#,
    );
    let names = "N M X Y E prototype plain handle callback id S ~S operator() C S late block adds";
    assert_eq!(fixture.names("main.cu").join(" "), names);
    assert_eq!(fixture.item("N").module, "b");
    assert_eq!(fixture.item("late").owner.as_ref().map(|owner| owner.name.as_str()), Some("S"));
    assert!(fixture.function("prototype").body.is_none() && fixture.function("adds").marks.test);
    assert_eq!(fixture.flaws(), []);
}

#[test]
fn roles_and_linkage() {
    let fixture = Fixture::files(&[
        ("api.h", "#ifdef __cplusplus\nextern \"C\" {\n#endif\nvoid declared();\n#ifdef __cplusplus\n}\n#endif"),
        (
            "main.cu",
            r#"#include "api.h"
            void declared() {}
            extern "C" __global__ void __launch_bounds__(256, 2) exported() {}
            __global__ void mangled() {}
            extern "C" { static __device__ void hidden() {} }
            __host__ __device__ void both() {}
            CUTLASS_DEVICE void wrapped() {}
            __host__ void marked() {}"#,
        ),
    ]);
    let found: Vec<_> =
        fixture.unit("main.cu").items.iter().filter_map(Item::function).map(|f| (f.role, f.linkage.clone())).collect();
    let wanted = [
        (Role::Host, Linkage::Exported),
        (Role::Kernel, Linkage::Exported),
        (Role::Kernel, Linkage::Language),
        (Role::Device, Linkage::Internal),
        (Role::HostAndDevice, Linkage::Language),
        (Role::Device, Linkage::Language),
        (Role::MarkedHost, Linkage::Language),
    ];
    assert_eq!(found, wanted);
    let bounds = fixture.signature("exported").launch_bounds.as_ref();
    assert_eq!(bounds.map(|bounds| Outline(&[]).expr(bounds)).as_deref(), Some("256:I32"));
}

#[test]
fn signatures() {
    let fixture = Fixture::of(
        "#define INDEX unsigned long\n\
         API const char* f(const float *__restrict__ x, INDEX n, int a[4], void (*g)(int), Pair<int, 2> p, bool = true);\n\
         int none(void);",
    );
    assert_eq!(params(&fixture, "f"), "x:*const F32 n:U64 a:*I32 g:Function p:Pair<I32,2:I32> :Bool");
    let spellings: Vec<_> = fixture.signature("f").params.iter().take(2).map(|param| &param.spelling).collect();
    assert_eq!(spellings, ["const float*", "unsigned long"]);
    assert_eq!(Outline(&[]).ty(&fixture.signature("f").result), "*const I8");
    assert_eq!(params(&fixture, "none"), "");
}

#[test]
fn a_signature_is_reliable_unless_something_unknown_can_change_it() {
    let fixture = Fixture::of(
        "#ifdef WIDE\n#define REAL double\n#else\n#define REAL float\n#endif\n\
         #ifndef INDEX\n#define INDEX int\n#endif\n\
         void contested(REAL x); void defaulted(INDEX x); void listed(int a, MORE_PARAMS);\n\
         void optional(int a\n#ifdef EXTRA\n, int b\n#endif\n);\n\
         void recent(\n#if __CUDA_ARCH__ >= 800\nlong a\n#else\nint a\n#endif\n);\n\
         #ifdef WIDE\nvoid split(double a) {\n#else\nvoid split(float a) {\n#endif\n}\n\
         #ifdef EXTRA\nvoid inside(int a) {}\n#endif\nvoid after(int a);",
    );
    let reliable: Vec<_> =
        fixture.items().filter(|item| fixture.signature(&item.name).reliable).map(|item| &item.name).collect();
    assert_eq!(reliable, ["contested", "defaulted", "recent", "after", "inside"]);
    assert_eq!(params(&fixture, "contested"), "x:Unknown");
    assert_eq!(params(&fixture, "recent"), "a:I64");
    assert_eq!(fixture.items().filter(|item| item.name == "split").count(), 1);
}

#[test]
fn records() {
    let fixture = Fixture::of(
        "typedef struct __align__(16) { float a, *b; alignas(8) char c[3]; struct In { int i; } in;\n\
         #ifdef EXTRA\nint extra;\n#endif\n int get() const; static int count; } Outer;\n\
         #pragma pack(push, 2)\nstruct Packed { int a; };\n#pragma pack(pop)\n\
         struct Tight { int a; } __attribute__((packed));\n\
         struct Bits { int a : 3; }; union Either { int a; }; struct Child : Tight {}; struct Dynamic { virtual void f(); };",
    );
    let outer = record(&fixture, "Outer");
    let fields: Vec<_> =
        outer.fields.iter().map(|field| format!("{}:{}", field.name, Outline(&[]).ty(&field.ty))).collect();
    assert_eq!(fields, ["a:F32", "b:*F32", "c:[I8;3:I32]", "in:In"]);
    assert_eq!((outer.repr, outer.alignment.at_least, outer.fields[2].align), (Repr::C, Some(16), Some(8)));
    assert_eq!(
        ["Outer", "Packed", "Tight"].map(|name| record(&fixture, name).alignment.packed_to),
        [None, Some(2), Some(1)]
    );
    assert_eq!(["Bits", "Either", "Child", "Dynamic"].map(|name| record(&fixture, name).repr), [Repr::Opaque; 4]);
}

#[test]
fn constants() {
    let fixture = Fixture::of("enum { A, B = 4, C }; __constant__ float table[2] = {1, 2}; constexpr size_t N{2 * B};");
    let outline = |name| {
        let ItemKind::Constant(constant) = &fixture.item(name).kind else { panic!("`{name}` is no constant") };
        let Constant { value, storage, mutable, .. } = constant.get();
        format!("{} {storage:?} {mutable}", Outline(&[]).expr(&value.as_ref().expect("it has a value").value))
    };
    assert_eq!(outline("A"), "0:I32 Plain false");
    assert_eq!(outline("C"), "(Add B 1:I32) Plain false");
    assert_eq!(outline("table"), "(Array 1:I32 2:I32) Device true");
    assert_eq!(outline("N"), "(Mul 2:I32 B) Plain false");
}

#[test]
fn a_macro_made_kernel_is_where_it_is_invoked() {
    let fixture = Fixture::of("#define K(T, N) __global__ void N(T x) {} __global__ void N##_t(T x) {}\nK(float, add)");
    let spans = ["add", "add_t"].map(|name| fixture.item(name)).map(|item| [item.name_span, item.span]);
    assert_eq!(
        spans.map(|pair| pair.map(|span| fixture.sources.text(span))),
        [["add", "K(float, add)"], ["K(float, add)"; 2]]
    );
}

#[test]
fn mentions_come_from_tokens() {
    let fixture = Fixture::of("void f() { a<int>(1); x.b(); k<<<1, 1>>>(); x->c += 0.5; atomicCAS(); }");
    let function = fixture.function("f");
    let wanted = ["a", "k", "double", "atomic"].map(Mention::call);
    assert!(
        wanted
            .into_iter()
            .chain([Mention::method("b"), Mention::store("c"), Mention::chevrons()])
            .all(|one| function.mentions(one))
    );
    assert!(!function.mentions(Mention::call("b")) && function.body.as_ref().is_some_and(|body| body.peek().is_none()));
}

#[test]
fn an_unclosed_brace_or_comment_spares_the_rest() {
    for broken in
        ["void f() {\n  if (x) {\n}\n", "void f() {\n  g(\n", "/* never closed\n", "struct S { int a; }\n", "}\n"]
    {
        let fixture = Fixture::of(&format!("{broken}extern \"C\" __global__ void next() {{ last(); }}"));
        assert_eq!(fixture.calls("next"), ["last()"], "{broken}");
        assert_eq!(fixture.function("next").linkage, Linkage::Exported, "{broken}");
        assert!(fixture.flaws().contains(&FlawKind::Syntax), "{broken}");
    }
}
