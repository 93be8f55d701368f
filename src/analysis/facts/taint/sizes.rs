//! The values that only say how large something is. Working one out from device data is no computation on that data.

use super::RoundTrips;
use crate::analysis::facts::prelude::*;

#[derive(Default)]
pub struct Sizes {
    /// Everything that the geometry of a launch, or the size that an allocating helper is given, is made from.
    pub all: FxHashSet<Key>,
    /// The lists that give an allocation its shape.
    pub shapes: FxHashSet<Key>,
}

impl RoundTrips<'_> {
    pub(super) fn sizes_in(&self, function: ItemId) -> Arc<Sizes> {
        self.tables.sizes.get(function, || {
            let mut found = Sizes::default();
            walk(&self.host.summary(function).events, &mut |event| {
                let sizes: Vec<_> = match &event.kind {
                    EventKind::Launch(launch) => {
                        launch.grid.iter().chain(&launch.block).chain(&launch.shared).collect()
                    }
                    EventKind::Call(call) if self.allocates(call) => {
                        found.shapes.extend(
                            call.args
                                .iter()
                                .map(Value::buffer)
                                .filter(|arg| arg.ty.element() == Ty::USIZE)
                                .map(Value::key),
                        );
                        call.args.iter().collect()
                    }
                    EventKind::Call(call) => {
                        call.args.iter().filter(|arg| NAMES.kernel_types.has(arg.ty.name())).collect()
                    }
                    _ => return,
                };
                sizes
                    .into_iter()
                    .for_each(|size| size.walk(&mut |part| found.all.insert(part.key()) && !is_extent(part)));
            });
            found.into()
        })
    }

    fn allocates(&self, call: &Call) -> bool {
        let Target::Function(callee) = call.target else { return false };
        let name = &self.project.declaration(callee).name;
        has_any_of(name, "alloc allocate malloc") && !has_any_of(name, "copy upload")
            || matches!(name.trim_start_matches("try_"), "empty" | "zeros" | "zeroed" | "ones" | "with_capacity")
    }
}

/// A list's length, or a position in it, is not made from what the list holds.
fn is_extent(value: &Value) -> bool {
    let is_range = |over: &Value| matches!(over.kind(), Kind::Derived { how: How::Range, .. });
    matches!(value.kind(), Kind::Derived { how: How::Round | How::Size, operands } if !operands.iter().any(is_range))
}
