//! The operator's end of the socket.

use rustix::io::Errno;
use weft_sim_protocol::{Connection, Host, Request, socket};

use super::command::{Command, FaultCommand};
use super::{ServeError, SocketPath};

pub struct Client {
    connection: Connection,
    socket: SocketPath,
}

impl Client {
    pub fn connect(socket_path: &SocketPath) -> Result<Self, ServeError> {
        let path = socket_path.path();
        match socket().and_then(|socket| Connection::new(socket, path)) {
            Ok(connection) => Ok(Self { connection, socket: socket_path.clone() }),
            Err(Errno::NOENT | Errno::CONNREFUSED) => Err(ServeError::NoServer(path.into())),
            Err(Errno::ACCESS) => Err(ServeError::OtherUser(path.into())),
            Err(cause) => Err(ServeError::at(path)(cause)),
        }
    }

    /// `name` is a GUID, a description, or the first word of one.
    pub fn locate(&self, name: &str, port: Option<u8>) -> Result<Host, ServeError> {
        Host::parse(&self.call(&Command::Locate { name: name.to_owned(), port })?).ok_or_else(|| self.hung_up())
    }

    pub fn show(&self) -> Result<String, ServeError> {
        self.call(&Command::Show)
    }

    /// Returns once the fault has taken effect.
    pub fn inject(&self, fault: FaultCommand) -> Result<(), ServeError> {
        self.call(&Command::Inject(fault)).map(drop)
    }

    fn call(&self, command: &Command) -> Result<String, ServeError> {
        let reply = self.connection.call(&Request::Command(&command.encode())).map_err(|_| self.hung_up())?;
        let text = String::from_utf8_lossy(&reply.bytes).into_owned();
        if reply.error.is_none() { Ok(text) } else { Err(ServeError::Refused(text)) }
    }

    fn hung_up(&self) -> ServeError {
        ServeError::HungUp(self.socket.path().into())
    }
}
