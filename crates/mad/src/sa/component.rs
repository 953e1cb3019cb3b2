//! A record is a row of components, and bit N of a request's component mask stands for the Nth of them.

use super::SaAttribute;
use crate::wire;

wire_newtype! {
    /// Which components of a request's record mean something.
    ComponentMask(u64), "{:#x}"
}

impl ComponentMask {
    pub fn of<C: Component>(components: impl IntoIterator<Item = C>) -> Self {
        Self(components.into_iter().fold(0, |mask, component| mask | 1 << component.index()))
    }

    pub fn has(self, component: impl Component) -> bool {
        self.has_index(component.index())
    }

    pub fn has_index(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

pub trait Component: Copy {
    fn index(self) -> usize;
}

/// How a component of a query is compared with that of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Equal,
    /// Reserved, or a selector, or an instruction rather than a property.
    Ignored,
    /// `Mtu`, `Rate` and `Lifetime` are compared by the selector in the preceding component.
    Mtu,
    Rate,
    Lifetime,
    /// The same partition, whatever the membership bit.
    Partition,
    /// Equal, unless the request asks for records that have at least these bits.
    Capabilities,
    /// Equal up to the first zero byte.
    Text,
}

/// Where a component is in its record, in bits.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub name: &'static str,
    pub offset: usize,
    pub width: usize,
    pub rule: Rule,
}

impl Layout {
    /// `None` for a component of more than 64 bits.
    pub fn number(&self, record: &[u8]) -> Option<u64> {
        (self.width <= 64).then(|| wire::read(record, self.offset, self.width))
    }

    /// The whole bytes that the component touches.
    pub fn bytes<'r>(&self, record: &'r [u8]) -> &'r [u8] {
        &record[self.offset / 8..(self.offset + self.width).div_ceil(8)]
    }
}

pub trait Record: Copy + Default + std::fmt::Debug {
    type Component: Component;

    const ID: SaAttribute;
    /// The size with padding, which is the stride in a table.
    const SIZE: usize;
    const LAYOUT: &[Layout];

    /// Bytes that are missing count as zero.
    fn from_bytes(bytes: &[u8]) -> Self;
    fn bytes(&self) -> &[u8];
}

pub(super) const fn sum_of_first(widths: &[usize], count: usize) -> usize {
    let mut sum = 0;
    let mut index = 0;
    while index < count {
        sum += widths[index];
        index += 1;
    }
    sum
}

/// `Component: width [by Rule] [=> getter, setter: Type];` in the standard's order. An `embeds` line gives accessors to
/// a run of components that is an attribute of its own.
macro_rules! sa_record {
    (@rule) => { $crate::sa::Rule::Equal };
    (@rule $rule:ident) => { $crate::sa::Rule::$rule };
    (
        $(#[$doc:meta])* $name:ident[$size:literal] of $components:ident {
            $($(#[$component_doc:meta])*
                $component:ident: $width:literal $(by $rule:ident)? $(=> $get:ident, $set:ident: $type:ty)?;)*
        }
        $(embeds $inner_get:ident, $inner_set:ident: $inner:ty = $first:ident, $inner_width:literal;)?
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $components {
            $($(#[$component_doc])* $component,)*
        }

        impl $components {
            const WIDTHS: &[usize] = &[$($width),*];

            const fn offset(self) -> usize {
                $crate::sa::component::sum_of_first(Self::WIDTHS, self as usize)
            }
        }

        const _: () = {
            let widths = $components::WIDTHS;
            let bits = $crate::sa::component::sum_of_first(widths, widths.len());
            assert!(widths.len() <= 64 && bits.div_ceil(64) * 8 == $size);
        };

        impl $crate::sa::Component for $components {
            fn index(self) -> usize {
                self as usize
            }
        }

        wire_struct! {
            $(#[$doc])* $name[$size] {
                $($($get, $set: $type = [0, (const { $components::$component.offset() })], $width;)?)*
                $($inner_get, $inner_set: $inner = [0, (const { $components::$first.offset() })], $inner_width;)?
            }
        }

        impl $crate::sa::Record for $name {
            type Component = $components;

            const ID: $crate::sa::SaAttribute = $crate::sa::SaAttribute::$name;
            const SIZE: usize = $size;
            const LAYOUT: &[$crate::sa::Layout] = &[$($crate::sa::Layout {
                name: stringify!($component),
                offset: $components::$component.offset(),
                width: $width,
                rule: sa_record!(@rule $($rule)?),
            }),*];

            fn from_bytes(bytes: &[u8]) -> Self {
                Self($crate::wire::Field::read(bytes, 0, bytes.len().min($size) * 8))
            }

            fn bytes(&self) -> &[u8] {
                &self.0
            }
        }
    };
}
