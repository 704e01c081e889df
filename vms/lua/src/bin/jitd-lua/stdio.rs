//! C's standard streams. Lua uses their buffers, so going around them would reorder the output and
//! take input away from `io.read`.

use libc::FILE;

unsafe extern "C" {
    static mut stdin: *mut FILE;
    static mut stdout: *mut FILE;
    static mut stderr: *mut FILE;
}

/// Writes to standard output and flushes it.
pub fn print(parts: &[&[u8]]) {
    // SAFETY: Lua never closes a standard stream.
    unsafe { write(stdout, &parts.concat()) }
}

/// Writes to standard error and flushes it.
pub fn eprint(parts: &[&[u8]]) {
    // SAFETY: Lua never closes a standard stream.
    unsafe { write(stderr, &parts.concat()) }
}

/// Ignores failure, which there is nowhere to report.
///
/// # Safety
/// `stream` is open.
unsafe fn write(stream: *mut FILE, bytes: &[u8]) {
    // SAFETY: the stream is open, and the length is that of `bytes`.
    unsafe {
        libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stream);
        libc::fflush(stream);
    }
}

/// Returns the next line without its end, or `None` when there are no more.
pub fn read_line() -> Option<Vec<u8>> {
    // A terminal has more to give after Ctrl-D.
    // SAFETY: Lua never closes a standard stream.
    unsafe { libc::clearerr(stdin) };
    let mut line = Vec::new();
    loop {
        // SAFETY: as above.
        match u8::try_from(unsafe { libc::fgetc(stdin) }) {
            Ok(b'\n') => return Some(line),
            Ok(byte) => line.push(byte),
            Err(_) => return (!line.is_empty()).then_some(line),
        }
    }
}
