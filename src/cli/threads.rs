//! The threads that every command runs on.

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::num::NonZeroUsize;

/// Parsers and the evaluator recurse as deep as the nesting limit. The memory is only reserved.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 256 << 20 } else { 64 << 20 };
/// More would mostly wait for one another.
const MOST_BY_DEFAULT: usize = 8;
/// Idle threads look for work in each other's queues, so thousands of them bring a machine to a halt.
const MOST_PER_CORE: usize = 4;

/// Under a limit on threads or on address space, it makes do with fewer.
pub fn start(jobs: Option<NonZeroUsize>) -> Result<ThreadPool, ThreadPoolBuildError> {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut count = jobs.map_or(cores.min(MOST_BY_DEFAULT), |jobs| jobs.get().min(cores * MOST_PER_CORE));
    loop {
        let mut started = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            started.push(std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| worker.run())?);
            Ok(())
        });
        match builder.build() {
            Err(_) if count > 1 => {
                // The stacks that fitted left no room for the heap.
                count = (started.len() / 3).max(1);
                started.into_iter().for_each(|thread| drop(thread.join()));
            }
            outcome => return outcome,
        }
    }
}
