//! Loads and stores: what they give, whether they stay in bounds, and the log in which races are looked for.

use super::machine::Machine;
use super::sample::{Mask, has, lanes};
use super::value::{Marks, Numbers, RegionId, Value};
use super::worlds::World;
use super::{Argument, Fault, Length, Memory, Touch};
use crate::analysis::kernel::protocol::number::{self, mix};
use crate::analysis::kernel::protocol::{Access, Array, Content, Int, Mode, Op, Space, Ty};
use crate::model::{Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};

const FAR: i64 = 1 << 22;

pub struct Regions {
    all: Vec<Region>,
    known: FxHashMap<(Span, Option<usize>, i64), RegionId>,
    shared_bytes: Option<u32>,
    has_shared: bool,
    /// The counts that have been reported.
    reported: FxHashSet<Span>,
    /// The arrays that have been reported as too short. `None` is for any buffer.
    overrun: FxHashSet<Option<RegionId>>,
    /// Changes when any memory may have.
    epoch: i64,
}

pub struct Region {
    pub name: Name,
    declaration: Span,
    pub space: Space,
    pub ty: Ty,
    /// In elements of the innermost type.
    length: Option<i64>,
    /// The variable that holds a private region's contents, as one symbol.
    variable: Option<usize>,
    pub stores: i64,
}

/// One access by all the threads that certainly make it.
pub struct Logged {
    pub span: Span,
    pub mode: Mode,
    pub width: i64,
    pub region: RegionId,
    pub address: Value,
    pub value: Value,
    /// The threads that store what the place already holds.
    restorers: Mask,
    pub threads: Mask,
    pub supposed: Mask,
    pub is_assumed: bool,
    pub world: World,
    pub block_phase: u32,
    pub grid_phase: u32,
}

impl Logged {
    pub fn restores(&self, lane: usize) -> bool {
        has(self.restorers, lane)
    }
}

impl Regions {
    pub fn new(shared_bytes: Option<u32>) -> Self {
        Regions {
            all: Vec::new(),
            known: FxHashMap::default(),
            shared_bytes,
            has_shared: false,
            reported: FxHashSet::default(),
            overrun: FxHashSet::default(),
            epoch: 0,
        }
    }

    pub fn get(&self, id: RegionId) -> &Region {
        &self.all[id.0 as usize]
    }

    pub fn has_shared(&self) -> bool {
        self.has_shared
    }

    pub fn forget_contents(&mut self) {
        self.epoch += 1;
    }

    fn add(&mut self, region: Region) -> RegionId {
        self.has_shared |= region.is_shared();
        self.all.push(region);
        RegionId(self.all.len() as u32 - 1)
    }
}

impl Region {
    pub fn is_shared(&self) -> bool {
        matches!(self.space, Space::Shared | Space::DynamicShared)
    }

    /// `tile[2][0]`. `None` for a symbol, and for a part of a struct.
    pub fn element_at(&self, mut offset: i64) -> Option<String> {
        let (mut spelled, mut ty) = (self.name.to_string(), &self.ty);
        while let Ty::Array(element, _) = ty {
            let index = number::quotient(offset, element.size())?;
            spelled += &format!("[{index}]");
            (offset, ty) = (offset.wrapping_sub(index.wrapping_mul(element.size())), element);
        }
        (!matches!(ty, Ty::Record(_))).then_some(spelled)
    }
}

fn pointer_to(region: RegionId) -> Value {
    Value { region: Some(region), ..Value::same(0) }
}

impl<'r> Machine<'r> {
    /// What a kernel's pointer parameter points to. Parameters are taken not to alias.
    pub fn buffer(&mut self, name: &Name, target: &Ty, argument: Argument) -> Value {
        let ty =
            if matches!(target, Ty::Array(_, None)) { target.clone() } else { Ty::Array(target.clone().into(), None) };
        let length = match argument {
            // Rust checks the indices of a slice itself.
            _ if matches!(target, Ty::Array(_, None)) => None,
            Argument::Buffer(Length::Bytes(bytes)) => number::quotient(bytes, ty.innermost().size()),
            // A kernel may take any buffer as bytes or as vectors.
            Argument::Buffer(Length::Elements(count))
                if matches!(target, Ty::Float(_) | Ty::Opaque(_) | Ty::Int(Int { bits: 16.., .. })) =>
            {
                Some(count)
            }
            _ => None,
        };
        let (name, declaration) = (name.clone(), Span::default());
        pointer_to(self.regions.add(Region {
            name,
            declaration,
            space: Space::Global,
            ty,
            length,
            variable: None,
            stores: 0,
        }))
    }

    pub fn address(&mut self, array: &Array) -> Value {
        let variable = if let Space::Private(slot) = array.space { Some(self.frame + slot.0) } else { None };
        let key = match array.space {
            Space::DynamicShared => (Span::default(), None, 0),
            _ => (array.declaration, variable, array.ty.size()),
        };
        if let Some(&known) = self.regions.known.get(&key) {
            return pointer_to(known);
        }
        let bytes = match (array.space, &array.ty) {
            (Space::DynamicShared, _) => self.regions.shared_bytes.map(i64::from),
            (_, Ty::Array(_, Some(_))) => Some(array.ty.size()),
            _ => None,
        };
        let length = bytes.and_then(|bytes| number::quotient(bytes, array.ty.innermost().size()));
        let (name, ty) = (array.name.clone(), array.ty.clone());
        let region =
            Region { name, declaration: array.declaration, space: array.space, ty, length, variable, stores: 0 };
        let id = self.regions.add(region);
        self.regions.known.insert(key, id);
        pointer_to(id)
    }

    /// The variable behind a private address, and whether the access is to the whole of it.
    fn private(&self, address: &Value, width: i64) -> Option<(usize, bool)> {
        let region = self.regions.get(address.region?);
        let is_whole =
            address.numbers == Numbers::Same(0) && width == region.ty.size() && !matches!(region.ty, Ty::Array(..));
        Some((region.variable.filter(|&slot| slot < self.variables.len())?, is_whole))
    }

    /// Whether it may point to memory that other threads see.
    pub fn is_public(&self, pointer: &Value) -> bool {
        pointer.region.is_some_and(|id| !matches!(self.regions.get(id).space, Space::Private(_) | Space::Constant))
    }

    pub fn load(&mut self, access: &'r Access) -> Value {
        let (address, width, time) = (self.eval(&access.address), self.width(access), self.log.len());
        self.touch(access, &address, width, Value::default());
        let is_gathered = address.marks.has(Marks::VARYING);
        let data = Marks::DATA.when(matches!(access.content, Content::Data) || is_gathered);
        let value = match self.private(&address, width) {
            Some((slot, true)) => return self.variables[slot].value.clone(),
            Some((slot, false)) => {
                let whole = &self.variables[slot].value;
                let part = whole.applied(&Value { region: None, ..address.clone() });
                // The parts of a variable are not told apart.
                let marks = whole.marks | address.marks | data | Marks::MAY_AGREE.when(part.marks.has(Marks::VARYING));
                Value::new(part.numbers, Marks::default()).marked(marks)
            }
            None => {
                let marks = address.marks.without(Marks::THREAD | Marks::DATA | Marks::ASSUMED);
                self.probed(
                    access.span,
                    time,
                    self.contents(&address).marked(marks | data | Marks::GATHERED.when(is_gathered)),
                )
            }
        };
        match (&access.content, &value.numbers) {
            // A pointer that the host has left in a struct or in a global leads to a buffer of its own.
            (Content::Pointer(target, name), &Numbers::Same(pointer))
                if !value.marks.has(Marks::POINTS | Marks::MAY_DIFFER | Marks::DATA) =>
            {
                let key = (Span::default(), Some(0), pointer);
                let known = self.regions.known.get(&key).copied();
                let buffer = known.map_or_else(|| self.buffer(name, target, Argument::Unknown), pointer_to);
                self.regions.known.extend(buffer.region.map(|id| (key, id)));
                buffer
            }
            _ => value,
        }
    }

    /// A symbol for what memory holds at each address, until the next store to its region.
    fn contents(&self, address: &Value) -> Value {
        let region = address.region.map(|id| (id, self.regions.get(id)));
        let contents = mix(region.map_or(-1, |(id, region)| region.stores << 24 | i64::from(id.0)), self.regions.epoch);
        match region {
            Some((_, region)) if region.is_shared() => {
                let at = |lane: usize| mix(contents ^ self.sample.block_of[lane] as i64, address.at(lane));
                Value::new(Numbers::of(self.count(), at), Marks::BLOCK | Marks::BLOCKS_MAY_AGREE | Marks::POINTS)
            }
            _ => {
                let is_table = region.is_some_and(|(_, region)| region.space == Space::Constant);
                let may_point = region.is_none_or(|(_, region)| region.stores > 0);
                Value::new(
                    address.numbers.map(|offset| mix(contents, offset)),
                    Marks::DATA.when(is_table) | Marks::POINTS.when(may_point),
                )
            }
        }
    }

    /// A symbol where the threads do not agree on it.
    fn width(&mut self, access: &'r Access) -> i64 {
        match self.eval(&access.width) {
            Value { numbers: Numbers::Same(bytes), marks, .. } if !marks.has(Marks::ASSUMED) => bytes,
            _ => number::symbol("a width"),
        }
    }

    pub fn store(&mut self, access: &'r Access, value: &'r Op) -> Value {
        let (value, address, width) = (self.eval(value), self.eval(&access.address), self.width(access));
        self.touch(access, &address, width, value.clone());
        match self.private(&address, width) {
            Some((slot, true)) => self.assign(slot, value.clone()),
            Some((slot, false)) => {
                let old = &self.variables[slot].value;
                let old = if old.is_undefined() { &Value::same(0) } else { old };
                self.assign(slot, old.applied(&Value { region: None, ..address }).applied(&value));
            }
            None => {
                address.region.into_iter().for_each(|id| self.regions.all[id.0 as usize].stores += 1);
                self.observe(&address);
                self.observe(&value);
                self.note_work(access.span);
            }
        }
        value
    }

    pub fn escape(&mut self, operand: &Value) {
        self.observe(operand);
        if let Some((slot, _)) = self.private(operand, 0) {
            let (old, unknown) = (self.variables[slot].value.clone(), self.unknown());
            self.observe(&old);
            self.assign(slot, unknown);
        }
    }

    fn touch(&mut self, access: &Access, address: &Value, width: i64, value: Value) {
        let Some(id) = address.region.filter(|_| width != 0 && !address.marks.has(Marks::MAY_DIFFER)) else { return };
        let (caveats, region) = (self.all_caveats(), self.regions.get(id));
        let (space, is_shared_read) = (region.space, region.is_shared() && access.mode == Mode::Read);
        let threads = self.active & !if is_shared_read { caveats.doubtful } else { caveats.unsure() };
        if threads == 0 {
            return;
        }
        let assumed = if space == Space::Global || address.marks.has(Marks::BLOCK) {
            caveats.assumed
        } else {
            caveats.assumed_in_block
        };
        if !address.marks.has(Marks::ASSUMED) {
            self.check_bounds(
                access,
                id,
                address,
                width,
                threads & self.sample.launched & !(assumed | caveats.supposed | caveats.unlikely),
            );
        }
        if matches!(space, Space::Private(_) | Space::Constant) {
            return;
        }
        if space == Space::Global && access.mode == Mode::Count {
            self.check_count(access, id, address, threads & !caveats.supposed);
        }
        let held = (access.mode == Mode::Write && value.marks.has(Marks::GATHERED)).then(|| self.contents(address));
        let restores = |&lane: &usize| held.as_ref().is_some_and(|held| held.at(lane) == value.at(lane));
        let restorers =
            lanes(if held.is_some() { threads } else { 0 }).filter(restores).fold(0, |all, lane| all | 1 << lane);
        self.log.push(Logged {
            span: access.span,
            mode: access.mode,
            width: number::exact(width).unwrap_or(1).max(1),
            region: id,
            address: address.clone(),
            value,
            restorers,
            threads,
            supposed: caveats.supposed,
            is_assumed: address.marks.has(Marks::ASSUMED) || caveats.assumed_in_block & threads != 0,
            world: self.world,
            block_phase: self.clock.block,
            grid_phase: self.clock.grid,
        });
    }

    fn check_bounds(&mut self, access: &Access, id: RegionId, address: &Value, width: i64, threads: Mask) {
        let region = self.regions.get(id);
        let Some(length) = region.length.filter(|&length| length > 0) else { return };
        let size = region.ty.innermost().size();
        // The bytes that a launch gives need not be a whole number of elements.
        let bytes = self.regions.shared_bytes.filter(|_| region.space == Space::DynamicShared).map(i64::from);
        let outside = |lane: usize| {
            let offset = address.at(lane);
            match (number::exact(size), number::exact(offset), number::exact(width)) {
                (Some(size), Some(offset), Some(width))
                    if offset < 0 || offset + width > bytes.unwrap_or(length * size) =>
                {
                    Some((lane, if offset < 0 { offset.div_euclid(size) } else { (offset / size).max(length) }))
                }
                (Some(_), ..) => None,
                (None, ..) => number::quotient(offset, size)
                    .filter(|index| !(0..length).contains(index))
                    .map(|index| (lane, index)),
            }
        };
        let lanes_that_differ =
            if matches!(address.numbers, Numbers::Same(_)) { threads & threads.wrapping_neg() } else { threads };
        // A symbol may pass for a number, though hardly for a near one.
        let is_near = |(_, element): &(usize, i64)| (-FAR..length + FAR).contains(element);
        let Some((lane, element)) = lanes(lanes_that_differ).filter_map(outside).find(is_near) else { return };
        let memory = match region.space {
            Space::DynamicShared => Memory::DynamicShared,
            _ if matches!(region.ty, Ty::Array(_, None)) => Memory::Buffer,
            _ => Memory::Array,
        };
        let (array, declaration) = (region.name.clone(), region.declaration);
        // One missing guard lets a thread past the end of every buffer.
        if self.regions.overrun.insert(Some(id).filter(|_| memory != Memory::Buffer)) {
            let touch = Touch { thread: self.sample.threads[lane], span: access.span, mode: access.mode };
            self.faults.push(Fault::OutOfBounds { touch, array, declaration, element, length, memory });
        }
    }

    /// Nothing keeps the indices that two threads load apart, unless each adds a term of its own.
    fn check_count(&mut self, access: &Access, id: RegionId, address: &Value, threads: Mask) {
        let mut all = lanes(threads);
        // A thread that has set the element outright takes it for its own.
        let is_set_by = |earlier: &Logged, lane| {
            (earlier.region, earlier.mode) == (id, Mode::Write) && earlier.address.at(lane) == address.at(lane)
        };
        if address.marks.has(Marks::GATHERED)
            && !address.marks.has(Marks::THREAD | Marks::MAY_AGREE)
            && let Some(first) = all.next()
            && let Some(second) = all.find(|&lane| address.at(lane) != address.at(first))
            && self.regions.reported.insert(access.span)
            && !self.log.iter().any(|earlier| is_set_by(earlier, first))
        {
            let first = Touch { thread: self.sample.threads[first], span: access.span, mode: access.mode };
            self.faults.push(Fault::Count {
                array: self.regions.get(id).name.clone(),
                first,
                second: self.sample.threads[second],
            });
        }
    }
}
