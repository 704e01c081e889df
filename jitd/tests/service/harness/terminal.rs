//! A command on a pseudo-terminal of its own.

use super::{Running, wait_for};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

const ROWS: usize = 30;
const COLUMNS: usize = 200;

pub struct Terminal {
    pub process: Running,
    master: File,
    output: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Terminal {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
        let master = options.open("/dev/ptmx").unwrap();
        let (ws_row, ws_col) = (ROWS as u16, COLUMNS as u16);
        let size = libc::winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: each request gets the argument that it takes, and the new descriptor has no owner.
        let slave = unsafe {
            assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
            assert_eq!(libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &size), 0);
            let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
            let slave = libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags);
            assert!(slave >= 0);
            File::from_raw_fd(slave)
        };
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: between fork and exec, this only makes system calls.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?)
            });
        }
        Terminal { process: Running::start(&mut command), master, output: Vec::new() }
    }

    pub fn close(self) -> Running {
        self.process
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// All that the command has written.
    pub fn output(&mut self) -> String {
        // The read ends in an error both when there is no more yet and when the command has gone.
        let _ = self.master.read_to_end(&mut self.output);
        String::from_utf8_lossy(&self.output).into()
    }

    /// What a user would see. Of the control sequences, only moves of the cursor are followed.
    fn screen(&mut self) -> String {
        let (mut cells, mut row, mut column) = ([[' '; COLUMNS]; ROWS], 0, 0);
        let output = self.output();
        let mut characters = output.chars();
        while let Some(character) = characters.next() {
            match character {
                '\x1b' => {
                    let rest = characters.as_str();
                    let Some(end) = rest.find(|c: char| c.is_ascii_alphabetic()) else { break };
                    if let Some(position) = rest[..=end].strip_suffix('H') {
                        let (y, x) = position[1..].split_once(';').unwrap_or(("1", "1"));
                        [row, column] = [y, x].map(|number| number.parse::<usize>().unwrap() - 1);
                    }
                    characters = rest[end + 1..].chars();
                }
                '\r' => column = 0,
                '\n' => row += 1,
                _ => {
                    cells[row.min(ROWS - 1)][column.min(COLUMNS - 1)] = character;
                    column += 1;
                }
            }
        }
        cells.map(|row| String::from_iter(row).trim_end().to_string()).join("\n")
    }

    #[track_caller]
    pub fn wait_to_show(&mut self, words: &[&str]) -> String {
        wait_for(|| match self.screen() {
            screen if words.iter().all(|word| screen.contains(word)) => Ok(screen),
            screen => Err(format!("{words:?} are not all on the screen:\n{screen}")),
        })
    }
}
