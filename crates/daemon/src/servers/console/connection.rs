//! One user's connection to the console: prompts, reads a line and answers it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use weft_api::socket_lines::{Input, SocketLines};

use super::Access;
use super::answer::answer;
use super::command::{self, ConsoleCommand, LONGEST_LINE};
use crate::handle::Handle;

const PROMPT: &str = "OpenSM $ ";
/// A connection without a command for this long is closed.
const IDLE_LIMIT: Duration = Duration::from_secs(600);
const LOOP_INTERVAL: Duration = Duration::from_secs(3);

pub(super) struct Connection<'a> {
    input: SocketLines<'a>,
    output: BufWriter<&'a File>,
    access: Access,
    daemon: &'a Handle,
    /// `status loop` is running.
    is_looping: bool,
}

impl<'a> Connection<'a> {
    pub(super) fn new(input: &'a File, output: &'a File, access: Access, daemon: &'a Handle) -> Self {
        let input = SocketLines::new(input, LONGEST_LINE);
        let output = BufWriter::new(output);
        Self { input, output, access, daemon, is_looping: false }
    }

    pub(super) fn hold(mut self) -> io::Result<()> {
        loop {
            if !self.is_looping {
                write!(self.output, "{PROMPT}")?;
            }
            self.output.flush()?;
            if !self.take_turn()? {
                return self.output.flush();
            }
        }
    }

    /// Handles one line, and returns whether to read another.
    fn take_turn(&mut self) -> io::Result<bool> {
        let is_local = self.access == Access::Local;
        let timeout = match self.access {
            _ if self.is_looping => LOOP_INTERVAL,
            Access::Local => Duration::MAX,
            Access::Loopback => IDLE_LIMIT,
        };
        match self.input.next(timeout)? {
            Input::End => return Ok(false),
            Input::Timeout if self.is_looping => self.answer(ConsoleCommand::Status)?,
            Input::Timeout => {
                writeln!(self.output, "\nClosing the console after {} s without a command", IDLE_LIMIT.as_secs())?;
                return Ok(false);
            }
            // A long line may start a request in another protocol, whose later lines must not be run as commands.
            Input::TooLong => {
                writeln!(self.output, "The line is longer than {LONGEST_LINE} bytes")?;
                return Ok(is_local);
            }
            Input::Line(line) if !is_local && command::is_of_another_protocol(&line) => return Ok(false),
            Input::Line(line) if self.is_looping => self.is_looping = line.trim_ascii() != b"q",
            Input::Line(line) => match command::parse(&line) {
                Ok(Some(ConsoleCommand::Quit)) if !is_local => return Ok(false),
                Ok(Some(command)) => {
                    self.is_looping = command == ConsoleCommand::StatusLoop;
                    self.answer(command)?;
                }
                Ok(None) => {}
                Err(mistake) => write!(self.output, "{mistake}")?,
            },
        }
        if self.is_looping {
            writeln!(self.output, "use \"q<ret>\" to quit loop")?;
        }
        Ok(true)
    }

    fn answer(&mut self, command: ConsoleCommand) -> io::Result<()> {
        answer(&mut self.output, command, self.access, self.daemon)
    }
}
