//! The weftsm daemon.
