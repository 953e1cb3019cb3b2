//! The sysfs folder of the port behind `umad0`.

use std::ffi::{CString, c_int};
use std::fs;

/// The path of an attribute, or of the folder itself if `name` is empty.
pub(crate) fn port_path(name: &str) -> CString {
    let read = |file| fs::read_to_string(format!("/sys/class/infiniband_mad/umad0/{file}")).unwrap();
    let path = format!("/sys/class/infiniband/{}/ports/{}/{name}", read("ibdev").trim(), read("port").trim());
    CString::new(path.trim_end_matches('/')).unwrap()
}

/// Reads a number with `fopen`, which the preload library must replace separately from `open`.
pub(crate) fn port_attribute(name: &str) -> c_int {
    let path = port_path(name);
    let mut value: c_int = 0;
    // SAFETY: the strings are C strings, `%i` takes an int, and the stream is used only while it is open.
    unsafe {
        let stream = libc::fopen(path.as_ptr(), c"r".as_ptr());
        assert!(!stream.is_null(), "cannot open {path:?}");
        assert_eq!(libc::fscanf(stream, c"%i".as_ptr(), &raw mut value), 1);
        assert_eq!(libc::fclose(stream), 0);
    }
    value
}
