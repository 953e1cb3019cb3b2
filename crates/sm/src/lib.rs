//! The subnet manager's logic, free of clocks, threads and I/O.
