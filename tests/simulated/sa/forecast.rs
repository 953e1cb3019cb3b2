//! The SA's forecast of what a reload would change.

use std::sync::Arc;

use tracing::Dispatch;
use tracing::dispatcher::with_default;
use weft_config::Settings;
use weft_mad::Lid;
use weft_subnet::{SaLink, Snapshot};

use super::partition_groups::{BLUE, blue, join_blue, small_tree, start};
use crate::harness::LogRecorder;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

#[test]
fn a_forecast_equals_the_changes_that_follow_and_changes_and_logs_nothing() {
    for (disable_multicast, member_counts) in [(false, vec![(0xc001, 1)]), (true, vec![(0xc000, 0), (0xc001, 0)])] {
        let mut world = start(small_tree(), &blue(", ipoib", "ALL"), Settings::default());
        for host in ["H1", "H5"] {
            world.query_record(host, join(BROADCAST, world.gid(host), 1));
            world.query_record(host, join_blue(&world, host, BLUE));
        }
        world.settle();
        // H5 loses the blue partition, and the new MTU draws a warning because H1 is still a member.
        let edited = start(small_tree(), &blue(", ipoib, mtu=5", "<H1>"), Settings::default());
        let snapshot: Arc<Snapshot> = edited.sms[0].runtime.published.get().unwrap();
        let settings = Settings { disable_multicast, ..Settings::default() };
        let log = LogRecorder::default();
        let dispatch = Dispatch::new(log.clone());

        let before = world.registrations();
        let foreseen = with_default(&dispatch, || world.sms[0].runtime.sa.foresee(snapshot.clone(), &settings));
        assert_eq!((world.registrations(), log.lines().len()), (before, 0));
        let counts = Vec::from_iter(foreseen.members.iter().map(|(&Lid(mlid), members)| (mlid, members.len())));
        assert_eq!(counts, member_counts);

        let sa = &world.sms[0].runtime.sa;
        sa.reconfigure(&settings);
        sa.use_policy(&settings);
        with_default(&dispatch, || sa.update(snapshot));
        assert_eq!((sa.take_changes(), log.count("Not changing")), (foreseen, usize::from(!disable_multicast)));
    }
}
