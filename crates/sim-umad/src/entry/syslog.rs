//! Discards syslog messages, so that monitoring does not mistake a simulated SM's messages for the real SM's.
//!
//! The replacements read no argument, so they declare none.

macro_rules! discard {
    ($($name:ident),+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {}
    )+};
}

discard!(openlog, syslog, vsyslog, __syslog_chk, __vsyslog_chk);
