//! What is supposed of the conditions that a whole block shares and the source does not decide.
//!
//! Both arms of such a branch are run, each in a world of its own. Two such conditions may be related, so accesses meet
//! only if one's world lies inside the other's.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct World(usize);

pub struct Worlds {
    all: Vec<Node>,
    known: FxHashMap<(World, i64, bool), World>,
}

#[derive(Default)]
struct Node {
    parent: World,
    /// Its threads may leave by an exit, and so miss what follows the branch.
    has_exit: bool,
}

impl Worlds {
    pub fn new() -> Self {
        Worlds { all: vec![Node::default()], known: FxHashMap::default() }
    }

    pub fn inside(&mut self, parent: World, condition: i64, holds: bool, has_exit: bool) -> World {
        let world = *self.known.entry((parent, condition, holds)).or_insert_with(|| {
            self.all.push(Node { parent, has_exit });
            World(self.all.len() - 1)
        });
        self.all[world.0].has_exit |= has_exit;
        world
    }

    /// Whether one run can make an access in `earlier` and then one in `later`.
    pub fn are_compatible(&self, mut earlier: World, mut later: World) -> bool {
        if earlier.0 < later.0 {
            while earlier.0 < later.0 {
                later = self.all[later.0].parent;
            }
        } else {
            while earlier.0 > later.0 && !self.all[earlier.0].has_exit {
                earlier = self.all[earlier.0].parent;
            }
        }
        earlier == later
    }
}
