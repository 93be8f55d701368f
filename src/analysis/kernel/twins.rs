//! Host functions that do a kernel's work again.

use super::Kernels;
use super::code::{Code, called, runs_on_device};
use crate::model::*;

/// Words that mark a name as the host's version of something, or as the device's.
const HOST_WORDS: [&str; 9] = ["cpu", "host", "ref", "reference", "gold", "golden", "serial", "sequential", "fallback"];
const DEVICE_WORDS: [&str; 5] = ["kernel", "gpu", "cuda", "device", "on"];
/// Words that name no computation, so that two functions may share one and nothing else.
const CHECKING_WORDS: [&str; 5] = ["test", "check", "validate", "verify", "compare"];

impl Kernels<'_> {
    /// Each host function of a CUDA file that is named after a kernel beside it (`scale_cpu`, `cpu_scale` or
    /// `scaleCPU` for `scale` or `scale_kernel`) and computes by itself, paired with that kernel.
    /// One that launches, or that only passes the work on, is a wrapper and no twin.
    pub fn host_twins(&self) -> Vec<(ItemId, ItemId)> {
        let promising = |id: ItemId, function: &Function| {
            let unit = self.project.unit(id.unit);
            let in_cuda = || self.project.file(id.unit).is_some_and(|file| file.kind.is_cuda());
            let name = &self.project.item(id).name;
            (in_cuda() || unit.embedded.is_some())
                && !runs_on_device(function)
                && words(name).iter().any(|word| HOST_WORDS.contains(&word.as_str()))
        };
        self.search_functions(self.project.units_in(Language::Cuda), promising, |code| {
            let kernel = self.namesake_kernel(code).filter(|_| self.computes_alone(code));
            kernel.map(|kernel| (code.id, kernel)).into_iter().collect()
        })
    }

    fn namesake_kernel(&self, code: Code) -> Option<ItemId> {
        let wanted = stem(&code.item.name, &HOST_WORDS);
        let own = self.project.unit(code.id.unit);
        let included = own.includes.iter().flat_map(|&file| self.units_of(file));
        let mut items = std::iter::once(code.id.unit).chain(included).flat_map(|unit| self.project.items_of(unit));
        let is_kernel = |item: &Item| item.function().is_some_and(|function| function.role == Role::Kernel);
        let found = items.find(|(_, item)| is_kernel(item) && stem(&item.name, &[]) == wanted);
        found.map(|(id, _)| id).filter(|_| wanted.iter().any(|word| !CHECKING_WORDS.contains(&word.as_str())))
    }

    fn computes_alone(&self, code: Code) -> bool {
        let launches = |id: ItemId| self.project.item(id).function().is_some_and(|it| it.mentions(Mention::chevrons()));
        let (mut computes, mut uses_gpu) = (false, false);
        code.root.walk(&mut |expr| match (&expr.kind, called(expr)) {
            (ExprKind::Launch(_), _) => uses_gpu = true,
            (
                ExprKind::Loop(_) | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div, ..),
                _,
            )
            | (ExprKind::Assign { op: Some(_), .. }, _) => computes = true,
            (_, Some((name, _))) => {
                computes |= matches!(name, "transform" | "accumulate" | "reduce" | "inner_product" | "for_each");
                uses_gpu |= ["cuda", "cuLaunch", "cuMem", "cublas"].iter().any(|prefix| name.starts_with(prefix))
                    || self.resolver.index.named(name).iter().any(|&id| launches(id));
            }
            _ => {}
        });
        computes && !uses_gpu
    }
}

/// `name` without the words that say where it runs or on which type.
fn stem(name: &str, dropped: &[&str]) -> Vec<String> {
    let mut words = words(name);
    words.retain(|word| {
        !dropped.contains(&word.as_str())
            && !DEVICE_WORDS.contains(&word.as_str())
            && Scalar::from_rust_name(word).is_none()
    });
    words
}

/// The words of a snake-case or camel-case name, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let letters: Vec<_> = name.chars().collect();
    for (at, &letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && letters[at - 1].is_lowercase();
        if letter.is_uppercase() && (follows_lower || letters.get(at + 1).is_some_and(|next| next.is_lowercase())) {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_share_a_stem_in_any_naming_style() {
        for (host, kernel) in [("scale_cpu", "scale"), ("CPUScale", "scaleKernel"), ("scaleOnHost", "scale_f32")] {
            assert_eq!(stem(host, &HOST_WORDS), stem(kernel, &[]), "{host}");
        }
        assert_ne!(stem("scale_rows_cpu", &HOST_WORDS), stem("scale", &[]));
    }
}
