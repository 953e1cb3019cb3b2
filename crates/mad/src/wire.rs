//! Declares wire structures as the standard's tables do: each field by its bit offset and width.
//!
//! A structure is its bytes, so every bit pattern is a value, and a read-modify-write keeps fields that we do not know.

/// A value that fills one field.
pub(crate) trait WireValue: Copy {
    fn from_wire(bits: u64) -> Self;
    fn to_wire(self) -> u64;
}

/// What a field can hold: a [`WireValue`], or whole bytes of any number.
pub(crate) trait Field {
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self;
    fn write(self, bytes: &mut [u8], offset: usize, width: usize);
}

impl<T: WireValue> Field for T {
    #[inline(always)]
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
        Self::from_wire(read(bytes, offset, width))
    }

    #[inline(always)]
    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        write(bytes, offset, width, self.to_wire());
    }
}

/// A field narrower than the array holds its first bytes.
impl<const N: usize> Field for [u8; N] {
    #[inline(always)]
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
        let mut value = [0; N];
        value[..width / 8].copy_from_slice(&bytes[offset / 8..][..width / 8]);
        value
    }

    #[inline(always)]
    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        bytes[offset / 8..][..width / 8].copy_from_slice(&self[..width / 8]);
    }
}

/// Lets newtypes of byte arrays be fields.
macro_rules! wire_bytes {
    ($($name:ty),*) => {$(
        impl $crate::wire::Field for $name {
            #[inline(always)]
            fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
                Self($crate::wire::Field::read(bytes, offset, width))
            }

            #[inline(always)]
            fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
                $crate::wire::Field::write(self.0, bytes, offset, width);
            }
        }
    )*};
}

/// Whether a field lies inside `size` bytes, and either is whole bytes or lies inside eight of them.
pub(crate) const fn fits(offset: usize, width: usize, size: usize) -> bool {
    offset + width <= size * 8 && (offset % 8 + width <= 64 || (offset | width).is_multiple_of(8))
}

/// The bytes that hold a field, and how many bits of the last one follow it.
#[inline(always)]
fn span(offset: usize, width: usize) -> (std::ops::Range<usize>, usize) {
    let end = (offset + width).div_ceil(8);
    (offset / 8..end, end * 8 - offset - width)
}

#[inline(always)]
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline(always)]
pub(crate) fn read(bytes: &[u8], offset: usize, width: usize) -> u64 {
    let (range, shift) = span(offset, width);
    big_endian(&bytes[range]) >> shift & u64::MAX >> (64 - width)
}

#[inline(always)]
pub(crate) fn write(bytes: &mut [u8], offset: usize, width: usize, value: u64) {
    let (range, shift) = span(offset, width);
    let field = &mut bytes[range];
    let mask = u64::MAX >> (64 - width) << shift;
    let word = big_endian(field) & !mask | value << shift & mask;
    field.copy_from_slice(&word.to_be_bytes()[8 - field.len()..]);
}

macro_rules! wire_integers {
    ($($integer:ty)*) => {$(
        impl WireValue for $integer {
            fn from_wire(bits: u64) -> Self {
                bits as Self
            }
            fn to_wire(self) -> u64 {
                self.into()
            }
        }
    )*};
}
wire_integers!(u8 u16 u32 u64);

impl WireValue for bool {
    fn from_wire(bits: u64) -> Self {
        bits != 0
    }
    fn to_wire(self) -> u64 {
        self.into()
    }
}

/// `getter, setter: Type = [byte, bit], width;` where bit 0 is a byte's most significant.
macro_rules! wire_struct {
    ($(#[$doc:meta])* $name:ident[$size:expr] {
        $($(#[$field_doc:meta])* $get:ident, $set:ident: $type:ty = [$byte:expr, $bit:expr], $width:expr;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub struct $name(#[serde(with = "serde_bytes")] pub [u8; $size]);

        $(const _: () = assert!($crate::wire::fits($byte * 8 + $bit, $width, $size));)*

        impl $name {
            $(
                $(#[$field_doc])*
                #[inline]
                pub fn $get(&self) -> $type {
                    $crate::wire::Field::read(&self.0, $byte * 8 + $bit, $width)
                }

                #[inline]
                pub fn $set(&mut self, value: $type) -> &mut Self {
                    $crate::wire::Field::write(value, &mut self.0, $byte * 8 + $bit, $width);
                    self
                }
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self([0; $size])
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($get), &self.$get()))*.finish()
            }
        }
    };
}

macro_rules! wire_newtype {
    ($(#[$doc:meta])* $name:ident($integer:ty), $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $integer);

        impl $crate::wire::WireValue for $name {
            fn from_wire(bits: u64) -> Self {
                Self(bits as $integer)
            }
            fn to_wire(self) -> u64 {
                self.0.into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, $format, self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!(stringify!($name), "(", $format, ")"), self.0)
            }
        }
    };
}

/// An enumeration that also holds the values that the standard reserves, since a node can send any.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident($integer:ty) { $($(#[$variant_doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(into = "u64", from = "u64")]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            Other($integer),
        }

        impl From<u64> for $name {
            fn from(code: u64) -> Self {
                $crate::wire::WireValue::from_wire(code)
            }
        }

        impl From<$name> for u64 {
            fn from(value: $name) -> Self {
                value.code().into()
            }
        }

        impl $name {
            pub const fn from_code(code: $integer) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    other => Self::Other(other),
                }
            }

            pub const fn code(self) -> $integer {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(code) => code,
                }
            }
        }

        impl $crate::wire::WireValue for $name {
            fn from_wire(bits: u64) -> Self {
                Self::from_code(bits as $integer)
            }
            fn to_wire(self) -> u64 {
                self.code().into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$variant => f.write_str(stringify!($variant)),)*
                    Self::Other(code) => write!(f, "{code:#x}"),
                }
            }
        }
    };
}

macro_rules! wire_flags {
    ($(#[$doc:meta])* $name:ident($integer:ty) { $($flag:ident = $bits:literal,)* }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
            pub struct $name: $integer {
                $(const $flag = $bits;)*
                const _ = !0;
            }
        }

        impl $crate::wire::WireValue for $name {
            fn from_wire(bits: u64) -> Self {
                Self::from_bits_retain(bits as $integer)
            }
            fn to_wire(self) -> u64 {
                self.bits().into()
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::{read, write};

    #[test]
    fn a_field_across_bytes_leaves_its_neighbours_alone() {
        let mut bytes = [0xff; 3];
        write(&mut bytes, 6, 5, 0b01010);
        assert_eq!(bytes, [0b1111_1101, 0b0101_1111, 0xff]);
        assert_eq!(read(&bytes, 6, 5), 0b01010);
    }

    #[test]
    fn a_value_too_wide_is_cut_to_its_field() {
        let mut bytes = [0; 1];
        write(&mut bytes, 4, 2, 0xff);
        assert_eq!(bytes, [0b0000_1100]);
    }
}
