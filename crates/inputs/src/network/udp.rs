//! Reads a UDP port.
//!
//! One task does nothing but empty the kernel's buffer into the queue. Another sorts what it read by
//! sender, which may take DNS lookups, and hands it to the sets.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::datagram::{self, Datagram};
use super::drops::KernelDrops;
use super::port::{Feed, Input, Port, Room, Sender};

const MAX_DATAGRAM_BYTES: usize = 64 << 10;
const DROPS_INTERVAL: Duration = Duration::from_secs(1);
const ERROR_PAUSE: Duration = Duration::from_millis(50);
/// At a stop, reading goes on until a silence of the first length, for at most the second.
const DRAIN_SILENCE: Duration = Duration::from_millis(10);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// More than a kernel's buffer usually holds, and few enough that a flood cannot hold up a stop.
const MAX_UNREAD: usize = 200_000;
const MAX_SENDERS: usize = 20_000;
const SENDER_LIFETIME: Duration = Duration::from_secs(600);
/// A lookup's wait for its turn counts toward its timeout, so only this many start together.
const MAX_LOOKUPS: usize = 32;

/// Datagrams that were read together.
#[derive(Default)]
struct Burst {
    bytes: Vec<u8>,
    datagrams: Vec<Datagram>,
    rooms: Vec<Room>,
}

pub fn bind(address: SocketAddr, buffer_bytes: usize) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    // Only a privileged process may pass net.core.rmem_max.
    sockopt::set_socket_recv_buffer_size_force(&socket, buffer_bytes)
        .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, buffer_bytes))?;
    // Linux doubles the size, for its own bookkeeping.
    let granted = sockopt::socket_recv_buffer_size(&socket)? / 2;
    if granted < buffer_bytes {
        tracing::warn!(
            "UDP port {} has a buffer of {granted} bytes, not the {buffer_bytes} of _rcvbuf, so a \
             burst is dropped sooner; raise the sysctl net.core.rmem_max",
            socket.local_addr()?.port()
        );
    }
    UdpSocket::from_std(socket)
}

pub async fn serve(socket: UdpSocket, port: Arc<Port>) {
    // The port's queue bounds it.
    let (bursts, received) = mpsc::unbounded_channel();
    let mut sorting = JoinSet::new();
    sorting.spawn(Sorter::new(port.clone()).run(received));
    let counting = async {
        if let Err(error) = count_drops(&socket, &port).await {
            port.meter().error(format_args!("cannot count the kernel's drops: {error}"));
        }
    };
    tokio::join!(read(&socket, &port, bursts), counting);
    drop(socket);
    sorting.join_all().await;
    port.drained().await;
}

async fn count_drops(socket: &UdpSocket, port: &Port) -> io::Result<()> {
    let (mut drops, mut is_last) = (KernelDrops::of(socket)?, false);
    while !is_last {
        is_last = timeout(DROPS_INTERVAL, port.node.shutdown.begun()).await.is_ok();
        drops.report(port.meter()).await?;
    }
    Ok(())
}

async fn read(socket: &UdpSocket, port: &Port, bursts: mpsc::UnboundedSender<Burst>) {
    let mut buffer = vec![0; MAX_DATAGRAM_BYTES];
    let mut stopping = pin!(port.node.shutdown.begun());
    let mut stopped = None;
    loop {
        let ready = tokio::select! {
            biased;
            () = &mut stopping, if stopped.is_none() => {
                stopped = Some(Instant::now());
                continue;
            }
            ready = socket.readable() => ready,
            () = sleep(DRAIN_SILENCE), if stopped.is_some() => return,
        };
        if stopped.is_some_and(|at: Instant| at.elapsed() >= DRAIN_TIMEOUT) {
            let unread = discard_unread(socket);
            if unread > 0 {
                port.meter()
                    .dropped(unread, format_args!("stopped with {unread} datagrams unread"));
            }
            return;
        }
        let mut burst = Burst::default();
        let outcome = ready.and_then(|()| burst.fill(socket, port, &mut buffer));
        if let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::WouldBlock) {
            port.meter().error(format_args!("cannot read, trying again: {error}"));
            sleep(ERROR_PAUSE).await;
        }
        if !burst.datagrams.is_empty() {
            burst.rooms.extend(port.room(burst.size()).await);
            if bursts.send(burst).is_err() {
                return;
            }
        }
        // Under a flood nothing above waits, and the sorter may need this thread.
        tokio::task::yield_now().await;
    }
}

fn discard_unread(socket: &UdpSocket) -> u64 {
    (0..MAX_UNREAD).take_while(|_| socket.try_recv_from(&mut [0]).is_ok()).count() as u64
}

impl Burst {
    /// What it costs in memory, roughly.
    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.datagrams) + 4 * size_of::<Self>()
    }

    fn fill(&mut self, socket: &UdpSocket, port: &Port, buffer: &mut [u8]) -> io::Result<()> {
        let arrived = port.node.sets.clock().wall_micros();
        while self.size() < port.chunk_bytes {
            let (length, peer) = socket.try_recv_from(buffer)?;
            let text = self.add_text(&buffer[..length]);
            self.datagrams.push(Datagram { from: peer.ip().to_canonical(), arrived, text });
        }
        Ok(())
    }

    fn add_text(&mut self, text: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(text);
        self.bytes.len() - text.len()..self.bytes.len()
    }

    fn absorb(&mut self, mut other: Self) {
        for datagram in other.datagrams {
            let text = self.add_text(&other.bytes[datagram.text]);
            self.datagrams.push(Datagram { text, ..datagram });
        }
        self.rooms.append(&mut other.rooms);
    }
}

struct Sorter {
    port: Arc<Port>,
    /// `None` for an address that is refused.
    senders: HashMap<IpAddr, Option<Arc<Sender>>>,
    senders_since: Instant,
    feeds: Vec<(Arc<Input>, Feed)>,
}

impl Sorter {
    fn new(port: Arc<Port>) -> Self {
        let feeds = port.inputs.iter().map(|it| (it.clone(), Feed::new(&port, it))).collect();
        Self { port, senders: HashMap::new(), senders_since: Instant::now(), feeds }
    }

    async fn run(mut self, mut received: mpsc::UnboundedReceiver<Burst>) {
        while let Some(mut burst) = received.recv().await {
            while burst.size() < self.port.chunk_bytes / 2
                && let Ok(next) = received.try_recv()
            {
                burst.absorb(next);
            }
            // Stable, so each sender's datagrams keep their order.
            burst.datagrams.sort_by_key(|datagram| datagram.from);
            self.meet_senders(&burst.datagrams).await;
            self.hand_on(Arc::new(burst)).await;
        }
    }

    async fn meet_senders(&mut self, datagrams: &[Datagram]) {
        if self.senders.len() > MAX_SENDERS || self.senders_since.elapsed() > SENDER_LIFETIME {
            (self.senders, self.senders_since) = (HashMap::new(), Instant::now());
        }
        let addresses = datagrams.chunk_by(|a, b| a.from == b.from).map(|run| run[0].from);
        let strangers: Vec<_> = addresses.filter(|it| !self.senders.contains_key(it)).collect();
        for group in strangers.chunks(MAX_LOOKUPS) {
            let admit = |&address: &IpAddr| {
                let port = self.port.clone();
                async move { (address, port.admit(address).await) }
            };
            self.senders.extend(group.iter().map(admit).collect::<JoinSet<_>>().join_all().await);
        }
    }

    async fn hand_on(&mut self, burst: Arc<Burst>) {
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in burst.datagrams.chunk_by(|a, b| a.from == b.from) {
            let (from, rows) = (run[0].from, start..start + run.len());
            start = rows.end;
            match self.senders.get(&from) {
                Some(Some(sender)) => runs.push((sender.clone(), rows)),
                _ => self.port.meter().dropped(
                    run.len() as u64,
                    format_args!("refused {from}: no stanza's host and acceptFrom allow it"),
                ),
            }
        }
        for (input, feed) in &mut self.feeds {
            let is_ours = |(sender, _): &mut (Arc<Sender>, _)| Arc::ptr_eq(&sender.input, input);
            let runs: Vec<_> = runs.extract_if(.., is_ours).collect();
            if runs.is_empty() {
                continue;
            }
            let datagrams = runs.iter().flat_map(|(_, rows)| &burst.datagrams[rows.clone()]);
            let bytes = datagrams.map(|datagram| datagram.text.len()).sum();
            let (now, shared) = (feed.arrival(), burst.clone());
            let parse = move |batch: &mut _| {
                let mut counts = Default::default();
                for (sender, rows) in runs {
                    let datagrams = &shared.datagrams[rows];
                    datagram::parse(&sender, datagrams, &shared.bytes, now, batch, &mut counts);
                }
                counts
            };
            feed.send(bytes, burst.clone(), parse).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn s3_unread_datagrams_are_counted_whatever_their_size() {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        for size in [0, 1, 5000] {
            socket.send_to(&vec![b'x'; size], socket.local_addr().unwrap()).await.unwrap();
        }
        let mut unread = 0;
        while unread < 3 {
            timeout(Duration::from_secs(60), socket.readable()).await.unwrap().unwrap();
            unread += discard_unread(&socket);
        }
        assert_eq!((unread, discard_unread(&socket)), (3, 0));
    }
}
