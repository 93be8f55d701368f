//! Uses of what only a host should ask for: printing, assertions, the heap and the CUDA runtime.

use super::code::{Code, Cues, called_path, runs_on_device};
use crate::analysis::Analysis;
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Print,
    Assert,
    Heap,
    Runtime,
}

pub struct ServiceUse<'p> {
    pub service: Service,
    pub span: Span,
    /// `printf`, `new` or `gpu_assert!`.
    pub name: String,
    pub function: &'p Name,
}

pub struct HostCode<'p> {
    pub function: &'p Name,
    /// The function's name, or its start in the macro that defines it.
    pub span: Span,
    /// The first use that is not silenced.
    pub first_use: Option<ServiceUse<'p>>,
}

const STREAMS: [&str; 4] = ["stdout", "stderr", "cout", "cerr"];

impl Service {
    const ALL: [Service; 4] = [Service::Print, Service::Assert, Service::Heap, Service::Runtime];

    fn c_names(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Service::Print => {
                "printf vprintf fprintf vfprintf sprintf vsprintf snprintf vsnprintf puts fputs putchar putc fputc \
                 perror fopen freopen fclose fread fwrite fflush fseek ftell fgets fgetc getchar scanf fscanf sscanf"
            }
            Service::Assert => "assert __assert_fail __assertfail",
            Service::Heap => "malloc calloc realloc aligned_alloc posix_memalign free __nv_aligned_device_malloc",
            Service::Runtime => {
                "cudaMalloc cudaMallocAsync cudaMallocFromPoolAsync cudaMallocManaged cudaMallocHost cudaMallocPitch \
                 cudaMalloc3D cudaMallocArray cudaMalloc3DArray cudaMallocMipmappedArray cudaHostAlloc \
                 cudaFree cudaFreeAsync cudaFreeHost cudaFreeArray cudaFreeMipmappedArray \
                 cudaMemcpy cudaMemcpyAsync cudaMemcpy2D cudaMemcpy2DAsync cudaMemcpy3D cudaMemcpy3DAsync \
                 cudaMemcpyPeer cudaMemcpyPeerAsync cudaMemcpy3DPeer cudaMemcpy3DPeerAsync cudaMemcpyBatchAsync \
                 cudaMemcpyToSymbol cudaMemcpyToSymbolAsync cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync \
                 cudaMemcpyToArray cudaMemcpyFromArray cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync \
                 cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync \
                 cudaMemset cudaMemsetAsync cudaMemset2D cudaMemset2DAsync cudaMemset3D cudaMemset3DAsync \
                 cudaDeviceSynchronize cudaStreamSynchronize cudaEventSynchronize cudaThreadSynchronize"
            }
        };
        names.split(' ')
    }

    fn cues(self) -> impl Iterator<Item = &'static str> {
        let words: &[&str] = match self {
            Service::Print => &STREAMS,
            Service::Heap => &["new", "delete"],
            Service::Assert | Service::Runtime => &[],
        };
        self.c_names().chain(words.iter().copied())
    }

    fn of_c_function(name: &str) -> Option<Service> {
        static BY_NAME: std::sync::LazyLock<rustc_hash::FxHashMap<&str, Service>> = std::sync::LazyLock::new(|| {
            Service::ALL.into_iter().flat_map(|service| service.c_names().map(move |name| (name, service))).collect()
        });
        BY_NAME.get(name).copied()
    }

    fn of_rust_macro(name: &str) -> Option<Service> {
        match name.trim_start_matches("debug_") {
            "print" | "println" | "eprint" | "eprintln" | "dbg" | "gpu_printf" | "cuda_tile_print" => {
                Some(Service::Print)
            }
            "assert" | "assert_eq" | "assert_ne" | "gpu_assert" | "cuda_tile_assert" => Some(Service::Assert),
            _ => None,
        }
    }
}

impl<'p> Analysis<'p> {
    /// The uses of `services` in device code.
    pub fn device_service_uses(&self, services: &[Service]) -> Vec<ServiceUse<'p>> {
        let cues = Cues::of(services.iter().flat_map(|service| service.cues()));
        let mut uses = self.search_device_code(|_, function| cues.seen_in(function), |code| self.service_uses(code));
        uses.retain(|found| services.contains(&found.service));
        uses
    }

    /// Each host function of a `.cu` or `.cuh` file that is marked `__host__` alone or uses a service.
    pub fn host_code_in_kernel_files(&self) -> Vec<HostCode<'p>> {
        let cues = Cues::of(Service::ALL.into_iter().flat_map(Service::cues));
        let promising = |id: ItemId, function: &Function| {
            let file = self.project.sources.get(self.project.unit(id.unit).file);
            file.is_some_and(|file| file.kind.is_cuda())
                && !runs_on_device(function)
                && (self.focus.exhaustive || function.role == Role::MarkedHost || cues.seen_in(function))
        };
        self.search_functions(promising, |code| {
            let first_use = self.service_uses(code).into_iter().find(|found| !self.is_guard_silenced(found.span));
            if first_use.is_none() && code.function.role != Role::MarkedHost || self.is_silenced_product(code) {
                return Vec::new();
            }
            let in_macro = || code.function.signature.get().result_span.filter(|&span| !code.item.span.contains(span));
            let span = if code.is_macro_made() { in_macro().unwrap_or(code.root.span) } else { code.item.name_span };
            vec![HostCode { function: &code.item.name, span, first_use }]
        })
    }

    fn service_uses(&self, code: Code<'p>) -> Vec<ServiceUse<'p>> {
        let on_host = !runs_on_device(code.function) && !code.is_lambda();
        let mut uses: Vec<ServiceUse> = Vec::new();
        self.descend_unsilenced(code, &mut |expr| {
            let found = match code.language {
                Language::Rust if self.is_const_block(expr) => return false,
                Language::Rust => self.rust_service(expr, code),
                Language::Cuda if !on_host && self.is_host_half(expr) => return false,
                Language::Cuda => self.c_service(expr, code),
            };
            let Some((service, name)) = found else {
                return !(on_host && matches!(&expr.kind, ExprKind::Closure(closure) if closure.device));
            };
            // The `stderr` of `fprintf(stderr, ..)` is no second use.
            let is_operand =
                matches!(expr.kind, ExprKind::Path(_)) && uses.last().is_some_and(|it| it.service == service);
            if !is_operand {
                uses.push(ServiceUse { service, span: expr.span, name, function: &code.item.name });
            }
            !matches!(expr.kind, ExprKind::Expansion(_))
        });
        uses
    }

    fn c_service(&self, expr: &Expr, code: Code) -> Option<(Service, String)> {
        let (service, name) = match &expr.kind {
            ExprKind::New { placement: false, .. } => (Service::Heap, "new"),
            ExprKind::Delete(_) => (Service::Heap, "delete"),
            ExprKind::Path(path) if STREAMS.contains(&path.name()) => (Service::Print, path.name()),
            _ => {
                let path = called_path(expr)?;
                let service = Service::of_c_function(path.name())?;
                let standard = path.qualifier().is_none_or(|scope| scope.is_empty() || scope == "std");
                (standard && self.callees(expr, code).is_empty()).then_some((service, path.name()))?
            }
        };
        Some((service, name.to_owned()))
    }

    fn is_const_block(&self, expr: &Expr) -> bool {
        let before = || self.project.sources.text(Span { start: 0, end: expr.span.start, ..expr.span }).trim_end();
        matches!(expr.kind, ExprKind::Block { .. })
            && before()
                .strip_suffix("const")
                .is_some_and(|rest| !rest.ends_with(|last: char| last == '_' || last.is_alphanumeric()))
    }

    fn rust_service(&self, expr: &Expr, code: Code) -> Option<(Service, String)> {
        let name = match &expr.kind {
            ExprKind::Call { .. } if called_path(expr)?.name() == "vprintf" => {
                return Some((Service::Print, "vprintf".into()));
            }
            ExprKind::Macro { name, .. } => name.as_str(),
            // A project that vendors its GPU library defines these macros itself.
            ExprKind::Expansion(_) => {
                self.project.sources.text(expr.span).split_once('!')?.0.rsplit(':').next()?.trim()
            }
            _ => return None,
        };
        let imported = || Service::of_rust_macro(self.index.full_path(&[name.into()], code.id.unit).last()?);
        Some((Service::of_rust_macro(name).or_else(imported)?, format!("{name}!")))
    }
}
