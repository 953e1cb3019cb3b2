//! A takeover has two paths, and most of what it promises must hold on both.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standbys {
    WithReplica,
    /// The transport has no RMPP, so a standby knows only what the fabric shows. So does a standby of OpenSM.
    WithoutReplica,
}

/// Defines two tests for each of these functions, which take a [`Standbys`].
macro_rules! with_and_without_replica {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn with_replica() {
                super::$test($crate::harness::Standbys::WithReplica);
            }

            #[test]
            fn without_replica() {
                super::$test($crate::harness::Standbys::WithoutReplica);
            }
        }
    )*};
}
pub(crate) use with_and_without_replica;
