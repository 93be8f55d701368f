//! Uses of what only a host should ask for: printing, assertions, the heap and the CUDA runtime.

use super::Kernels;
use super::code::{Code, Cues, called_path, descend, runs_on_device};
use super::regions::Regions;
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Print,
    Assert,
    Heap,
    Runtime,
}

#[derive(Clone)]
pub struct ServiceUse {
    pub service: Service,
    pub span: Span,
    /// `printf`, `new` or `gpu_assert!`.
    pub name: String,
    pub function: Name,
}

#[derive(Clone)]
pub struct HostCode {
    pub function: Name,
    /// The function's name, or its start in the macro that defines it.
    pub span: Span,
    /// The first use that is not silenced.
    pub first_use: Option<ServiceUse>,
    /// Its file is a program with a `main`, or has no device code, so there is no other side to move it to.
    pub is_in_host_file: bool,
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

impl<'p> Kernels<'p> {
    /// The uses of `services` in device code.
    pub fn device_service_uses(&self, services: &[Service]) -> Vec<ServiceUse> {
        let cues = Cues::of(services.iter().flat_map(|service| service.cues()));
        let promising = |_, function: &Function| cues.seen_in(function);
        let mut uses = self.search_device_code(&self.tables.services, promising, |code| self.service_uses(code));
        uses.retain(|found| services.contains(&found.service));
        uses
    }

    /// Each host function of a `.cu` or `.cuh` file that is marked `__host__` alone or uses a service.
    pub fn host_code_in_kernel_files(&self) -> Vec<HostCode> {
        let cues = Cues::of(Service::ALL.into_iter().flat_map(Service::cues));
        let promising = |id: ItemId, function: &Function| {
            self.project.file(id.unit).is_some_and(|file| file.kind.is_cuda())
                && !runs_on_device(function)
                && (function.role == Role::MarkedHost || cues.seen_in(function))
        };
        self.search_functions(self.project.units_in(Language::Cuda), promising, |code| {
            Vec::from_iter(self.tables.host_code.get(code.id, || self.host_code(code.id)))
        })
    }

    fn host_code(&self, function: ItemId) -> Option<HostCode> {
        let code = self.code(function)?;
        let regions = Regions::new(*self);
        let first_use = self.service_uses(code).into_iter().find(|found| !regions.is_silenced(found.span));
        if first_use.is_none() && code.function.role != Role::MarkedHost || regions.is_silenced_product(code) {
            return None;
        }
        let in_macro = || code.function.signature.get().result_span.filter(|&span| !code.item.span.contains(span));
        let span = if code.is_macro_made() { in_macro().unwrap_or(code.root.span) } else { code.item.name_span };
        let functions =
            || self.project.declarations_of(code.id.unit).filter_map(|(_, item)| Some((item, item.function()?)));
        let is_in_host_file = functions().any(|(item, _)| item.name == "main")
            || !functions().any(|(_, function)| runs_on_device(function));
        Some(HostCode { function: code.item.name.clone(), span, first_use, is_in_host_file })
    }

    fn service_uses(&self, code: Code<'p>) -> Vec<ServiceUse> {
        let on_host = !runs_on_device(code.function) && !code.is_lambda();
        let mut uses: Vec<ServiceUse> = Vec::new();
        let regions = Regions::new(*self);
        if regions.is_silenced_product(code) {
            return uses;
        }
        descend(code.root, &mut |expr| {
            let found = match code.language {
                Language::Rust if code.body.const_blocks.contains(&expr.span) => return false,
                Language::Rust => self.rust_service(expr, code),
                Language::Cuda if !on_host && regions.is_host_only(expr) => return false,
                Language::Cuda => self.c_service(expr, code),
            };
            let Some((service, name)) = found else {
                let is_device_lambda = matches!(&expr.kind, ExprKind::Closure(closure) if closure.device);
                return !(on_host && is_device_lambda || regions.is_silenced_expansion(expr));
            };
            // The `stderr` of `fprintf(stderr, ..)` is no second use.
            let is_operand =
                matches!(expr.kind, ExprKind::Path(_)) && uses.last().is_some_and(|it| it.service == service);
            if !is_operand {
                uses.push(ServiceUse { service, span: expr.span, name, function: code.item.name.clone() });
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

    fn rust_service(&self, expr: &Expr, code: Code) -> Option<(Service, String)> {
        let name = match &expr.kind {
            ExprKind::Call { .. } if called_path(expr)?.name() == "vprintf" => {
                return Some((Service::Print, "vprintf".into()));
            }
            ExprKind::Macro { name, .. } => name.as_str(),
            // A project that vendors its GPU library defines these macros itself.
            ExprKind::Expansion(_) => code.body.macro_at(expr.span)?,
            _ => return None,
        };
        let imported = || Service::of_rust_macro(self.resolver.index.full_path(&[name.into()], code.id.unit).last()?);
        Some((Service::of_rust_macro(name).or_else(imported)?, format!("{name}!")))
    }
}
