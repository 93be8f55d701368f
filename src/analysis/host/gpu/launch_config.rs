//! The struct in which the `Ex` launches keep their geometry and their stream.

use super::super::prelude::*;
use super::super::summary::{Launch, Stream};

impl Evaluator<'_> {
    /// The runtime and the driver name the fields differently.
    pub(in super::super) fn describe_launch(&mut self, config: &Value, launch: &mut Launch) {
        let [grid, block] = ["gridDim", "blockDim"].map(|whole| match self.written_field(config, whole) {
            Some(size) => self.dimensions(&size),
            None => {
                let size = self.field(config, None, &whole.into(), config.span);
                let axis = |(lower, upper)| {
                    let written = self.written_field(config, &format!("{whole}{upper}"));
                    written.unwrap_or_else(|| self.field(&size, None, &Name::new(lower), config.span))
                };
                [("x", 'X'), ("y", 'Y'), ("z", 'Z')].map(axis).into()
            }
        });
        let mut either = |names: [&str; 2]| names.into_iter().find_map(|name| self.written_field(config, name));
        let (shared, stream) = (either(["dynamicSmemBytes", "sharedMemBytes"]), either(["stream", "hStream"]));
        let is_zeroed = self.is_zeroed(config);
        (launch.grid, launch.block) = (grid, block);
        launch.shared = shared.or_else(|| is_zeroed.then(|| self.fresh(Kind::Int(0), Ty::USIZE, config.span)));
        launch.stream = stream.map_or(if is_zeroed { Stream::Omitted } else { Stream::None }, Stream::given);
    }

    fn written_field(&mut self, config: &Value, name: &str) -> Option<Value> {
        let value = self.field(config, None, &name.into(), config.span);
        let is_unwritten =
            matches!(value.kind(), Kind::Field { base, name: its, .. } if its == name && base.is(config.buffer()));
        (!is_unwritten).then_some(value)
    }

    /// Whether it was made with `{}` or `{0}`, and nothing else has been given its address since.
    fn is_zeroed(&self, config: &Value) -> bool {
        let made = self.settle(&self.state.current(config.buffer().clone()));
        made.elements().is_some_and(|all| all.iter().all(|part| part.int() == Some(0)))
    }
}
