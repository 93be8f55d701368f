//! Interned spellings, so that a token is small and compares as an integer.

use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

/// A spelling. Its number depends on the order of threads, so nothing may be ordered by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Punctuation,
    Word,
    Number,
    /// A string or a character.
    Quoted,
}

const CLASS_SHIFT: u32 = 30;
/// The numbers below this are the ASCII characters themselves.
const ASCII: u32 = 128;
const RECENT_BITS: u32 = 11;
const CHUNK: usize = 1 << 12;

macro_rules! well_known {
    ($($class:ident $name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Order { $($name),* }
        impl Symbol {
            $(pub const $name: Symbol = Symbol::numbered(ASCII + Order::$name as u32, Class::$class);)*
        }
        const WELL_KNOWN: &[(&str, Symbol)] = &[$(($text, Symbol::$name)),*];
    };
}

well_known! {
    Punctuation SCOPE "::"
    Punctuation ARROW "->"
    Punctuation PASTE "##"
    Punctuation ELLIPSIS "..."
    Punctuation CHEVRONS "<<<"
    Punctuation SHIFT_LEFT "<<"
    Punctuation SHIFT_RIGHT ">>"
    Punctuation INCREMENT "++"
    Punctuation DECREMENT "--"
    Word CUDA_ARCH "__CUDA_ARCH__"
    Word CASE "case"
    Word CONFLICT "conflict marker"
    Word DEFINED "defined"
    Word ELSE "else"
    Word GLOBAL "__global__"
    Word NAMESPACE "namespace"
    Word OPERATOR "operator"
    Word TEMPLATE "template"
    Word PRAGMA "_Pragma"
    Word VA_ARGS "__VA_ARGS__"
    Word VA_OPT "__VA_OPT__"
}

type Numbers = FxHashMap<&'static str, Symbol>;
type Chunk = Box<[OnceLock<&'static str>]>;

/// Spellings live as long as the process; each is stored once, however often a file is edited.
static TEXTS: [OnceLock<Chunk>; 1 << 14] = [const { OnceLock::new() }; 1 << 14];
static NUMBERS: LazyLock<Mutex<Numbers>> = LazyLock::new(|| Mutex::new(WELL_KNOWN.iter().copied().collect()));
/// The spellings of the ASCII characters and the well-known symbols.
static FIXED: [&str; ASCII as usize + WELL_KNOWN.len()] = {
    static BYTES: [[u8; 1]; ASCII as usize] = {
        let (mut bytes, mut next) = ([[0]; ASCII as usize], 0);
        while next < bytes.len() {
            bytes[next][0] = next as u8;
            next += 1;
        }
        bytes
    };
    let (mut texts, mut next) = ([""; ASCII as usize + WELL_KNOWN.len()], 0);
    while next < texts.len() {
        if next >= BYTES.len() {
            texts[next] = WELL_KNOWN[next - BYTES.len()].0;
        } else if let Ok(character) = str::from_utf8(&BYTES[next]) {
            texts[next] = character;
        }
        next += 1;
    }
    texts
};

thread_local! {
    /// Spares the lock for a spelling that this thread has met.
    static SEEN: RefCell<Numbers> = RefCell::default();
    /// The short spellings that this thread met last, held as numbers so that comparing one reads no other memory.
    static RECENT: Box<[Cell<(u64, u64, Symbol)>]> = vec![Cell::new((0, 0, Symbol(0))); 1 << RECENT_BITS].into();
}

impl Symbol {
    /// `text` is one token.
    pub fn new(text: &str) -> Symbol {
        let class = match *text.as_bytes() {
            [only] => return Symbol::character(only),
            [.., b'"' | b'\''] | [b'"' | b'\'', ..] => Class::Quoted,
            [b'.', b'0'..=b'9', ..] => Class::Number,
            [first, ..] => class_of(first),
            [] => Class::Punctuation,
        };
        SEEN.with_borrow_mut(|seen| {
            seen.get(text).copied().unwrap_or_else(|| {
                let symbol = Symbol::shared(text, class);
                seen.insert(symbol.text(), symbol);
                symbol
            })
        })
    }

    /// The token at `range` of `text`.
    #[inline]
    pub fn within(text: &str, range: Range<usize>) -> Symbol {
        let (rest, length) = (&text.as_bytes()[range.start..], range.len());
        match rest.first_chunk() {
            _ if length == 1 => Symbol::character(rest[0]),
            Some(&window) if length < 16 => {
                let spelling = u128::from_le_bytes(window) & ((1 << (8 * length)) - 1);
                let (low, high) = (spelling as u64, (spelling >> 64) as u64 | (length as u64) << 56);
                let slot = (low ^ high).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS);
                RECENT.with(|recent| {
                    let slot = &recent[slot as usize];
                    if (slot.get().0, slot.get().1) != (low, high) {
                        slot.set((low, high, Symbol::new(&text[range])));
                    }
                    slot.get().2
                })
            }
            _ => Symbol::new(&text[range]),
        }
    }

    pub const fn character(ascii: u8) -> Symbol {
        Symbol::numbered(ascii as u32, class_of(ascii))
    }

    const fn numbered(number: u32, class: Class) -> Symbol {
        Symbol(number | (class as u32) << CLASS_SHIFT)
    }

    fn shared(text: &str, class: Class) -> Symbol {
        let mut numbers = NUMBERS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&symbol) = numbers.get(text) {
            return symbol;
        }
        let number = ASCII as usize + numbers.len();
        let Some(chunk) = TEXTS.get(number / CHUNK) else { return Symbol::character(b'?') };
        let chunk = chunk.get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        let symbol = Symbol::numbered(number as u32, class);
        numbers.insert(chunk[number % CHUNK].get_or_init(|| Box::leak(text.into())), symbol);
        symbol
    }

    /// Small and dense, for use as an index.
    pub fn number(self) -> usize {
        (self.0 & ((1 << CLASS_SHIFT) - 1)) as usize
    }

    pub fn class(self) -> Class {
        [Class::Punctuation, Class::Word, Class::Number, Class::Quoted][(self.0 >> CLASS_SHIFT) as usize]
    }

    /// The character of one-character punctuation, and otherwise 0.
    pub fn mark(self) -> u8 {
        if self.0 < ASCII { self.0 as u8 } else { 0 }
    }

    #[inline]
    pub fn text(self) -> &'static str {
        let number = self.number();
        match FIXED.get(number) {
            Some(text) => text,
            None => TEXTS[number / CHUNK].get().and_then(|chunk| chunk[number % CHUNK].get()).unwrap_or(&""),
        }
    }
}

const fn class_of(first: u8) -> Class {
    match first {
        b'0'..=b'9' => Class::Number,
        b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => Class::Word,
        _ => Class::Punctuation,
    }
}

/// A set of symbols, one bit each.
#[derive(Default)]
pub struct SymbolSet(Vec<u64>);

impl SymbolSet {
    /// Whether it is new.
    pub fn insert(&mut self, symbol: Symbol) -> bool {
        let new = !self.contains(symbol);
        let word = symbol.number() / 64;
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (symbol.number() % 64);
        new
    }

    pub fn add_all(&mut self, other: &SymbolSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn contains(&self, symbol: Symbol) -> bool {
        self.0.get(symbol.number() / 64).is_some_and(|word| word >> (symbol.number() % 64) & 1 == 1)
    }
}
