//! The Notice attribute (IBA 13.4.8) as a Report carries it: a trap's 64 bytes, and the GID of its issuer.

use crate::{Gid, Notice};

sa_record! {
    ReportedNotice[80] of ReportedNoticeComponent {
        Notice: 512 => notice, set_notice: Notice;
        IssuerGid: 128 => issuer_gid, set_issuer_gid: Gid;
    }
}
