use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixDatagram;

use tempfile::TempDir;
use tracing::{debug, error, info, trace, warn};

use super::*;
use crate::testing::in_own_process;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A folder with the log file `log` and the syslog socket `syslog`.
struct LogFolder(TempDir);

impl LogFolder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn start(&self, adjust: impl FnOnce(&mut LogOptions)) -> Log {
        let mut options = options(Destination::File(self.path("log")));
        adjust(&mut options);
        Log::start_with_syslog_at(options, &self.path("syslog")).unwrap()
    }

    fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap().lines().map(|line| without_origin(line).to_owned()).collect()
    }

    fn make_fifo(&self) {
        rustix::fs::mkfifoat(rustix::fs::CWD, self.path("log"), rustix::fs::Mode::RWXU).unwrap();
    }
}

fn options(destination: Destination) -> LogOptions {
    let mask = LogMask::ERROR | LogMask::INFO;
    LogOptions { destination, mask, erase: false, max_size: None, prefix: None, echo_system: false, syslog: false }
}

fn without_origin(line: &str) -> &str {
    line.split_once("] ").map_or(line, |(_, rest)| rest)
}

fn emit(log: &Log, events: impl FnOnce()) {
    tracing::dispatcher::with_default(&log.dispatch(), events);
}

fn write(log: &Log, events: impl FnOnce()) {
    emit(log, events);
    log.flush(TIMEOUT);
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("0x02 -> {number}")).collect()
}

#[test]
fn streams_have_their_own_names() {
    let destinations = ["-", "stdout", "stderr", "./stdout"].map(Destination::from_path);
    let file = Destination::File("./stdout".into());
    assert_eq!(destinations, [Destination::Stdout, Destination::Stdout, Destination::Stderr, file]);
}

#[test]
fn levels_and_targets_map_to_mask_bits() {
    let environment = LogFolder::new();
    write(&environment.start(|options| options.mask = LogMask::all()), || {
        error!(code = "3113", "a");
        warn!("b");
        info!(lid = 4, "c");
        debug!("d");
        trace!("e");
        error!(target: "frames", "f");
        info!(target: "routing", "g");
        trace!(target: "system", "h");
    });
    let expected = "0x01 -> ERR 3113: a|0x01 -> b|0x02 -> c lid=4|0x04 -> d|0x08 -> e|0x20 -> f|0x40 -> g|0x80 -> h";
    assert_eq!(environment.lines("log").join("|"), expected);
}

#[test]
fn the_mask_and_the_prefix_can_change_but_system_lines_stay() {
    let environment = LogFolder::new();
    let log = environment.start(|options| options.mask = LogMask::empty());
    let events = || {
        error!(code = "0D01", "a");
        info!(target: "system", "b");
    };
    write(&log, events);
    log.reconfigure(LogMask::ERROR, None, Some("ib0".to_owned()));
    write(&log, events);
    assert_eq!(environment.lines("log"), ["0x80 -> b", "0x01 -> ib0: ERR 0D01: a", "0x80 -> ib0: b"]);
}

#[test]
fn no_part_of_a_line_can_start_another() {
    let environment = LogFolder::new();
    write(&environment.start(|options| options.prefix = Some("p\n".to_owned())), || {
        info!(node = "n\n", "m\r\nSUBNET UP")
    });
    assert_eq!(environment.lines("log"), [r"0x02 -> p\n: m\r\nSUBNET UP node=n\n"]);
}

#[test]
fn each_thread_logs_where_it_was_told() {
    let event = |text: &str| info!("{text}");
    let sites = [LogFolder::new(), LogFolder::new()];
    for (environment, text) in sites.iter().zip(["one", "two"]) {
        let log = environment.start(|_| {});
        std::thread::spawn(move || event("nowhere")).join().unwrap();
        std::thread::spawn(move || write(&log, || event(text))).join().unwrap();
    }
    assert_eq!(sites.map(|environment| environment.lines("log")), [["0x02 -> one"], ["0x02 -> two"]]);
}

#[test]
fn a_file_that_cannot_be_opened_is_named_with_the_cause() {
    let environment = LogFolder::new();
    let error = Log::start(options(Destination::File(environment.path("absent/log")))).err().unwrap().to_string();
    assert!(error.contains("absent/log: No such file or directory"), "{error}");
}

#[test]
fn an_old_file_is_continued_on_a_new_line_or_erased() {
    let environment = LogFolder::new();
    fs::write(environment.path("log"), "cut sh").unwrap();
    write(&environment.start(|_| {}), || info!("a"));
    assert_eq!(environment.lines("log"), ["cut sh", "0x02 -> a"]);

    let log = environment.start(|options| options.erase = true);
    write(&log, || info!("b"));
    log.reopen();
    write(&log, || info!("c"));
    assert_eq!(environment.lines("log"), ["0x02 -> b", "0x02 -> c"]);
}

#[test]
fn rename_and_reopen_makes_the_new_file_without_a_line() {
    let environment = LogFolder::new();
    let log = environment.start(|_| {});
    fs::rename(environment.path("log"), environment.path("old")).unwrap();
    write(&log, || info!("a"));
    log.reopen();
    log.flush(TIMEOUT);
    assert!(environment.lines("log").is_empty());
    write(&log, || info!("b"));
    assert_eq!([environment.lines("old"), environment.lines("log")], [["0x02 -> a"], ["0x02 -> b"]]);
}

#[test]
fn a_failed_reopen_keeps_the_old_file_and_says_so() {
    let environment = LogFolder::new();
    let log = environment.start(|_| {});
    fs::rename(environment.path("log"), environment.path("old")).unwrap();
    fs::create_dir(environment.path("log")).unwrap();
    log.reopen();
    log.flush(TIMEOUT);
    write(&log, || info!("a"));
    let lines = environment.lines("old");
    assert!(lines[0].starts_with("0x01 -> Cannot reopen") && lines[0].contains("Is a directory"), "{lines:?}");
    assert_eq!(lines[1..], ["0x02 -> a"]);
}

#[test]
fn copytruncate_leaves_no_hole_and_resets_the_size() {
    let environment = LogFolder::new();
    let log = environment.start(|options| options.max_size = Some(60));
    write(&log, || info!("a"));
    File::create(environment.path("log")).unwrap();
    write(&log, || info!("b"));
    assert!(!fs::read(environment.path("log")).unwrap().contains(&0));
    assert_eq!(environment.lines("log"), ["0x02 -> b"]);
    assert!(!environment.path("log.1").exists());
}

#[test]
fn the_size_limit_keeps_the_old_content_and_the_same_file() {
    let environment = LogFolder::new();
    let log = environment.start(|options| options.max_size = Some(1000));
    let mut follower = File::open(environment.path("log")).unwrap();
    write(&log, || (0..100).for_each(|number| info!("{number}")));

    let kept = [environment.lines("log.1"), environment.lines("log")].concat();
    assert!(numbered(100).ends_with(&kept), "{kept:?}");
    assert!((940..=1000).contains(&fs::metadata(environment.path("log.1")).unwrap().len()));
    let mut followed = String::new();
    follower.read_to_string(&mut followed).unwrap();
    assert!(followed.len() <= 1000 && followed.ends_with("-> 99\n"), "{followed}");
}

#[test]
fn the_size_limit_holds_when_no_copy_can_be_made() {
    let environment = LogFolder::new();
    fs::create_dir(environment.path("log.1")).unwrap();
    fs::write(environment.path("log"), "old\n".repeat(250)).unwrap();
    write(&environment.start(|options| options.max_size = Some(1000)), || info!("a"));
    let lines = environment.lines("log");
    assert!(lines[0].contains("emptied at its size limit") && lines[0].contains("log.1"), "{lines:?}");
    assert_eq!(lines[1..], ["0x02 -> a"]);
}

#[test]
fn lines_lost_to_a_full_disk_are_reported_once() {
    let environment = LogFolder::new();
    symlink("/dev/full", environment.path("log")).unwrap();
    let log = environment.start(|_| {});
    write(&log, || (0..3).for_each(|_| info!("lost")));
    fs::remove_file(environment.path("log")).unwrap();
    log.reopen();
    write(&log, || (0..2).for_each(|number| info!("{number}")));
    let lines = environment.lines("log");
    assert!(lines[0].starts_with("0x01 -> Lost 3 log lines: No space left on device"), "{lines:?}");
    assert_eq!(lines[1..], numbered(2));
}

#[test]
fn a_burst_waits_whole_for_the_reader_of_a_fifo() {
    let environment = LogFolder::new();
    environment.make_fifo();
    let log = environment.start(|options| (options.erase, options.max_size) = (true, Some(100)));
    emit(&log, || (0..100_000).for_each(|number| info!("{number}")));
    log.flush(Duration::from_millis(1));

    let lines = BufReader::new(File::open(environment.path("log")).unwrap()).lines().take(100_000);
    assert!(lines.map(|line| without_origin(&line.unwrap()).to_owned()).eq(numbered(100_000)));
}

#[test]
fn a_fifo_that_nobody_drains_can_be_replaced() {
    let environment = LogFolder::new();
    environment.make_fifo();
    let _idle_reader = File::options().read(true).write(true).open(environment.path("log")).unwrap();
    let log = environment.start(|_| {});
    emit(&log, || (0..5_000).for_each(|number| info!("{number}")));
    fs::remove_file(environment.path("log")).unwrap();
    log.reopen();
    log.flush(TIMEOUT);
    let lines = environment.lines("log");
    assert!(!lines.is_empty() && numbered(5_000).ends_with(&lines));
}

#[test]
fn every_line_for_a_blocked_pipe_is_written_or_counted() {
    let (reader, writer) = io::pipe().unwrap();
    let sink = Sink::start("test", Box::new(Stream::new(writer, Line::text_only)), Arc::default(), 10_000).unwrap();
    for _ in 0..5_000 {
        sink.push(Line::now(LogMask::INFO, &"x".repeat(100)));
    }
    drop(sink);

    let mut written = 0;
    let mut lost = 0;
    for line in BufReader::new(reader).lines().map(Result::unwrap) {
        match line.strip_prefix("Lost ") {
            Some(rest) => lost += rest.split(' ').next().unwrap().parse::<usize>().unwrap(),
            None => written += 1,
        }
    }
    assert!(written > 0 && lost > 0);
    assert_eq!(written + lost, 5_000);
}

fn receive(socket: &UnixDatagram) -> String {
    let mut buffer = [0; 256];
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    let length = socket.recv(&mut buffer).unwrap();
    String::from_utf8(buffer[..length].to_vec()).unwrap()
}

#[test]
fn syslog_gets_system_lines_even_if_it_starts_late() {
    let environment = LogFolder::new();
    let log = environment.start(|options| options.syslog = true);
    write(&log, || info!(target: "system", "early"));
    let socket = UnixDatagram::bind(environment.path("syslog")).unwrap();
    assert!(receive(&socket).contains("Lost 1 log line: "));

    write(&log, || {
        error!("not for syslog");
        info!(target: "system", "Entering MASTER state");
    });
    let message = receive(&socket);
    assert_eq!(&message[..4], "<14>");
    assert_eq!(message[19..], format!(" weftsm[{}]: Entering MASTER state", std::process::id()));
}

#[test]
fn syslog_gets_each_event_at_its_severity_whatever_the_mask() {
    let environment = LogFolder::new();
    let socket = UnixDatagram::bind(environment.path("syslog")).unwrap();
    let log = environment.start(|options| (options.syslog, options.mask) = (true, LogMask::ERROR));
    write(&log, || {
        info!(target: "event", "up");
        warn!(target: "event", "host");
        error!(target: "event", "switch");
    });
    assert_eq!([(); 3].map(|()| receive(&socket)[..4].to_owned()), ["<14>", "<12>", "<10>"]);
    assert_eq!(environment.lines("log"), ["0x01 -> host", "0x01 -> switch"]);
}

#[test]
fn a_blocked_syslog_holds_up_nothing_else_and_loses_nothing() {
    let environment = LogFolder::new();
    let socket = UnixDatagram::bind(environment.path("syslog")).unwrap();
    let log = environment.start(|options| options.syslog = true);
    emit(&log, || (0..2_000).for_each(|number| info!(target: "system", "{number}")));
    log.sinks.destination.flush(TIMEOUT);
    assert_eq!(environment.lines("log").len(), 2_000);
    assert!((0..2_000).all(|number| receive(&socket).ends_with(&format!(": {number}"))));
}

#[test]
fn system_lines_reach_standard_output_once() {
    let output = in_own_process(|| {
        for (destination, name) in [(Destination::Stderr, "echoed"), (Destination::Stdout, "direct")] {
            write(&Log::start(LogOptions { echo_system: true, ..options(destination) }).unwrap(), || {
                info!("{name} info");
                info!(target: "system", "{name} system");
            });
        }
    });
    let lines = |bytes: &[u8]| -> Vec<String> {
        let text = String::from_utf8_lossy(bytes);
        let ours = text.lines().filter(|line| line.contains("echoed") || line.contains("direct"));
        ours.map(|line| without_origin(line).to_owned()).collect()
    };
    assert_eq!(lines(&output.stderr), ["0x02 -> echoed info", "0x80 -> echoed system"]);
    assert_eq!(lines(&output.stdout), ["echoed system", "0x02 -> direct info", "0x80 -> direct system"]);
}
