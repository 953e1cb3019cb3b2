//! The server's loop.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::io::{Errno, Result as OsResult};
use rustix::net::{self, SendFlags, SocketFlags};
use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};
use weft_mad::Moment;
use weft_sim_protocol::{FileId, Reply, Request};

use super::abi::Ioctl;
use super::command::{Command, FaultCommand};
use super::devices::{DeviceFile, Devices, FileKind, OpenRequest, UmadFile};
use super::listener::Listener;
use super::peer::{Peer, PeerId};
use super::raw_device::RawDevice;
use super::show::show;
use super::sysfs::Sysfs;
use super::{ServeError, SocketPath, names};
use crate::Simulator;

/// Each open device file takes a connection, and so does each thread that has made a call.
const MAX_CONNECTIONS: u64 = 16_384;
/// File descriptors of the process that are not used for connections.
const SPARE_DESCRIPTORS: u64 = 32;
/// Packets may run this far ahead of the real clock, because a sleep would take far longer than the wire.
const MAX_LEAD: Duration = Duration::from_millis(1);

const STOP: PeerId = PeerId(0);
const RAW_DEVICES: PeerId = PeerId(1);
const LISTENER: PeerId = PeerId(2);

pub struct Server {
    simulator: Simulator,
    /// The same instant on the real and on the simulated clock.
    epoch: (Instant, Moment),
    listener: Listener,
    epoll: OwnedFd,
    peers: BTreeMap<PeerId, Peer>,
    max_peers: usize,
    last_peer: PeerId,
    /// The peers that may have something to send at the end of this round.
    to_flush: Vec<PeerId>,
    devices: Devices,
    raw_devices: Vec<RawDevice>,
    sysfs: Sysfs,
    /// How many MADs programs have sent. An RMPP message counts once.
    written: u64,
}

impl Server {
    /// Clients can connect once this returns. Raises the process's limit on file descriptors to the hard limit.
    pub fn bind(simulator: Simulator, socket: &SocketPath) -> Result<Self, ServeError> {
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let listener = Listener::bind(socket.clone())?;
        Ok(Self {
            epoch: (Instant::now(), simulator.now()),
            simulator,
            epoll: epoll::create(CreateFlags::CLOEXEC).map_err(ServeError::at(socket.path()))?,
            peers: BTreeMap::new(),
            max_peers: descriptors.saturating_sub(SPARE_DESCRIPTORS).min(MAX_CONNECTIONS) as usize,
            last_peer: LISTENER,
            to_flush: Vec::new(),
            devices: Devices::default(),
            raw_devices: Vec::new(),
            sysfs: Sysfs::at(listener.sysfs_folder()),
            written: 0,
            listener,
        })
    }

    /// Gives the HCA `name` to the driver in a real kernel whose device file is at `path`.
    pub fn attach_raw(&mut self, name: &str, path: &Path) -> Result<(), ServeError> {
        let device = RawDevice::open(&mut self.simulator, name, path)?;
        self.watch(&device.file, RAW_DEVICES).map_err(ServeError::at(path))?;
        device.send(&mut self.simulator)?;
        self.raw_devices.push(device);
        Ok(())
    }

    fn watch(&self, file: impl AsFd, id: PeerId) -> OsResult<()> {
        epoll::add(&self.epoll, file, EventData::new_u64(id.0), EventFlags::IN)
    }

    /// Serves until `stop` is readable.
    pub fn run(mut self, stop: impl AsFd) -> Result<(), ServeError> {
        let path = self.listener.path().to_owned();
        let failed = ServeError::at::<Errno>(&path);
        self.watch(&stop, STOP).and_then(|()| self.watch(&self.listener.socket, LISTENER)).map_err(&failed)?;
        let mut events: Vec<Event> = Vec::with_capacity(self.max_peers + self.raw_devices.len() + 2);
        loop {
            let timeout = self.simulator.next_event_at().and_then(|due| (due - self.real_time()).try_into().ok());
            match epoll::wait(&self.epoll, spare_capacity(&mut events), timeout.as_ref()) {
                Ok(_) | Err(Errno::INTR) => self.advance(),
                Err(error) => return Err(failed(error)),
            }
            // Handle hang-ups first: a program that closes a file expects its next call to find it closed.
            let has_ended = |flags: EventFlags| flags.intersects(EventFlags::HUP | EventFlags::ERR);
            events.sort_by_key(|event| !has_ended(event.flags));
            for Event { flags, data, .. } in events.drain(..) {
                match PeerId(data.u64()) {
                    STOP => return Ok(()),
                    RAW_DEVICES => {}
                    LISTENER => self.accept(),
                    id if has_ended(flags) => self.end(id),
                    id if flags.contains(EventFlags::IN) => self.receive(id),
                    id => self.to_flush.push(id),
                }
            }
            self.raw_devices.iter().try_for_each(|device| device.receive(&mut self.simulator))?;
            self.advance();
            self.send_all();
            self.raw_devices.iter().try_for_each(|device| device.send(&mut self.simulator))?;
        }
    }

    fn real_time(&self) -> Moment {
        self.epoch.1 + self.epoch.0.elapsed()
    }

    fn advance(&mut self) {
        let now = self.real_time();
        self.simulator.advance_to(now);
        while let Some(due) = self.simulator.next_packet_within(now + MAX_LEAD - self.simulator.now()) {
            self.simulator.advance_to(due);
        }
    }

    fn accept(&mut self) {
        let Ok(socket) = net::accept_with(&self.listener.socket, SocketFlags::CLOEXEC) else { return };
        let credentials = net::sockopt::socket_peercred(&socket);
        let Some(credentials) = credentials.ok().filter(|credentials| credentials.uid == geteuid()) else { return };
        if self.peers.len() >= self.max_peers {
            let text = format!("the simulator is at its limit of {} connections", self.max_peers);
            let refusal = Reply::failure(Errno::NFILE, text).encode();
            _ = net::send(&socket, &refusal, SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
            return;
        }
        self.last_peer.0 += 1;
        if let Ok(peer) = Peer::new(self.last_peer, socket, credentials.pid, &self.epoll) {
            self.peers.insert(self.last_peer, peer);
        }
    }

    fn end(&mut self, id: PeerId) {
        let file = self.peers.remove(&id).and_then(|peer| peer.file);
        if let Some(next_holder) = file.and_then(|file| self.devices.close(&mut self.simulator, file)) {
            self.reply(next_holder, &Reply::default());
        }
    }

    /// Handles at most one request, so that no client starves the others.
    fn receive(&mut self, id: PeerId) {
        let Some(peer) = self.peers.get_mut(&id) else { return };
        if peer.receive().is_err() {
            return self.end(id);
        }
        let input = std::mem::take(&mut peer.input);
        match Request::decode(&input) {
            Ok(None) => peer.input = input,
            Ok(Some(request)) => {
                self.to_flush.push(id);
                if let Some(reply) = self.answer(id, request) {
                    self.reply(id, &reply);
                }
            }
            Err(_) => self.end(id),
        }
    }

    fn reply(&mut self, id: PeerId, reply: &Reply) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.queue(&reply.encode());
            self.to_flush.push(id);
        }
    }

    /// `None` if the reply must wait.
    fn answer(&mut self, peer: PeerId, request: Request) -> Option<Reply> {
        Some(match request {
            Request::Sysfs(host) => match self.sysfs.refresh(&self.simulator, host) {
                Ok(root) => Reply::success(root.into_os_string().into_vec()),
                Err(cause) => Errno::from_io_error(&cause).unwrap_or(Errno::IO).into(),
            },
            Request::Open { host, name, file, blocking } => {
                return self.open(&OpenRequest { peer, file, host, name, blocking });
            }
            Request::Write { file, record } => {
                let reply = self.on_umad(file, Errno::INVAL, |umad, simulator| umad.write(simulator, record).into());
                self.written += u64::from(reply.error.is_none());
                reply
            }
            Request::Read { file, buffer_size } => {
                self.on_umad(file, Errno::INVAL, |umad, _| umad.read_long(buffer_size))
            }
            Request::Ioctl { file, number, .. } if self.devices.get_mut(file).is_none() => {
                Ioctl::error_without_device(number).into()
            }
            Request::Ioctl { file, number, argument } => self.on_umad(file, Errno::NOTTY, |umad, simulator| {
                umad.ioctl(simulator, number, argument).unwrap_or_else(Reply::from)
            }),
            Request::Command(words) => match self.run_command(words) {
                Ok(text) => Reply::success(text),
                Err(text) => Reply::failure(Errno::INVAL, text),
            },
        })
    }

    fn open(&mut self, request: &OpenRequest) -> Option<Reply> {
        match self.devices.open(&mut self.simulator, request) {
            Ok(kind) => {
                self.peers.get_mut(&request.peer)?.file = Some(request.file);
                (!matches!(kind, FileKind::AwaitsIsSm)).then(Reply::default)
            }
            Err(error) => Some(error.into()),
        }
    }

    fn on_umad(
        &mut self,
        file: FileId,
        on_issm: Errno,
        call: impl FnOnce(&mut UmadFile, &mut Simulator) -> Reply,
    ) -> Reply {
        match self.devices.get_mut(file) {
            Some(DeviceFile { kind: FileKind::UmadFile(umad), peer, .. }) => {
                self.to_flush.push(*peer);
                call(umad, &mut self.simulator)
            }
            Some(_) => on_issm.into(),
            None => Errno::IO.into(),
        }
    }

    fn run_command(&mut self, words: &[u8]) -> Result<String, String> {
        match Command::decode(words).ok_or("the simulator does not know this command; is it another version?")? {
            Command::Locate { name, port } => Ok(names::host(self.simulator.topology(), &name, port)?.to_string()),
            Command::Show => {
                let process_of = |file: &DeviceFile| Some(self.peers.get(&file.peer)?.process);
                let files = self.devices.files().filter_map(|file| Some((file, process_of(file)?)));
                Ok(show(&self.simulator, files, self.written))
            }
            Command::Inject(fault) => self.inject(&fault).map(|()| String::new()),
        }
    }

    fn inject(&mut self, fault: &FaultCommand) -> Result<(), String> {
        if let Some(removed) = fault.inject(&mut self.simulator)? {
            for peer in self.devices.forget_node(removed) {
                self.peers.remove(&peer);
            }
        }
        Ok(())
    }

    /// Sends records before replies, so that a caller wakes once and finds the response to its write already there.
    fn send_all(&mut self) {
        let readable = self.simulator.take_readable();
        self.to_flush.extend(readable.into_iter().filter_map(|descriptor| self.devices.peer_of(descriptor)));
        self.to_flush.sort_unstable_by_key(|id| (self.peers.get(id).is_none_or(|peer| peer.file.is_none()), *id));
        self.to_flush.dedup();
        for id in self.to_flush.drain(..) {
            let Some(peer) = self.peers.get_mut(&id) else { continue };
            let mut file = peer.file.and_then(|file| self.devices.get_mut(file));
            // What a slow reader's socket cannot take stays in the simulator's bounded queue.
            while peer.flush()
                && let Some(DeviceFile { kind: FileKind::UmadFile(umad), .. }) = &mut file
                && let Some(slot) = umad.next_slot(&mut self.simulator)
            {
                peer.queue(&slot);
            }
            peer.watch(&self.epoll);
        }
    }
}
