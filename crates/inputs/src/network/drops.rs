//! Counts the datagrams that the kernel had no room for.

use std::io;

use tokio::net::UdpSocket;

use crate::InputMeter;

pub struct KernelDrops {
    table: &'static str,
    inode: String,
    reported: u32,
}

impl KernelDrops {
    pub fn of(socket: &UdpSocket) -> io::Result<Self> {
        let table = if socket.local_addr()?.is_ipv4() { "/proc/net/udp" } else { "/proc/net/udp6" };
        Ok(Self { table, inode: rustix::fs::fstat(socket)?.st_ino.to_string(), reported: 0 })
    }

    /// Reports those since the last call.
    pub async fn report(&mut self, meter: &InputMeter) -> io::Result<()> {
        let path = self.table;
        let table = tokio::task::spawn_blocking(move || std::fs::read_to_string(path)).await??;
        // The table is read in pages, and a row can slip between two of them.
        let total = drops_in(&table, &self.inode).unwrap_or(self.reported);
        let new = total.wrapping_sub(std::mem::replace(&mut self.reported, total));
        if new > 0 {
            let why = format_args!(
                "the kernel dropped {new} datagrams; raise _rcvbuf or queueSize, or send by TCP"
            );
            meter.dropped(new.into(), why);
        }
        Ok(())
    }
}

fn drops_in(table: &str, inode: &str) -> Option<u32> {
    table.lines().find_map(|row| {
        let mut columns = row.split_ascii_whitespace();
        columns.nth(9).filter(|&it| it == inode).and_then(|_| columns.nth(2)?.parse().ok())
    })
}
