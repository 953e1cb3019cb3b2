//! The syslog functions, which do nothing: monitoring must not take a rehearsal's messages for the real SM's.
//!
//! They read no argument, so they need not declare any.

macro_rules! discard {
    ($($name:ident),+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {}
    )+};
}

discard!(openlog, syslog, vsyslog, __syslog_chk, __vsyslog_chk);
