//! Parts of types, kept once and for good, so that a type is copied without counting references.

use super::{Named, Ty};
use rustc_hash::FxHashSet;
use std::cell::RefCell;

/// Compared and hashed by its contents: each thread has a pool of its own.
#[derive(Debug, Eq)]
pub struct Interned<T: 'static>(&'static T);

impl<T> Clone for Interned<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Interned<T> {}

impl<T: PartialEq> PartialEq for Interned<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0 == other.0
    }
}

impl<T: std::hash::Hash> std::hash::Hash for Interned<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> std::ops::Deref for Interned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

macro_rules! pools {
    ($($part:ty),*) => {$(
        impl From<$part> for Interned<$part> {
            fn from(part: $part) -> Self {
                thread_local!(static POOL: RefCell<FxHashSet<&'static $part>> = RefCell::default());
                Interned(POOL.with_borrow_mut(|pool| {
                    pool.get(&part).copied().unwrap_or_else(|| {
                        let kept = &*Box::leak(Box::new(part));
                        pool.insert(kept);
                        kept
                    })
                }))
            }
        }
    )*};
}

pools!(Ty, Vec<Ty>, Named);
