//! The settings of weftsm, from flags and opensm.conf.
