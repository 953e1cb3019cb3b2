//! The local InfiniBand port, through libibumad.
