//! MySQL's packets on one socket.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use mysql_async::{DriverError, SslOpts};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::MySerialize;
use mysql_common::proto::codec::PacketCodec;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_native_tls::native_tls::{Certificate, Identity, TlsConnector};

use crate::source::error::{Error, Result};
use crate::source::login::MAX_PACKET_BYTES;
use crate::wire::{MAX_KEPT_BYTES, Reader};

/// A packet's first byte.
pub(super) const OK: u8 = 0;
pub(super) const END: u8 = 0xfe;
const ERROR: u8 = 0xff;

const READ_BYTES: usize = 64 << 10;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub(super) struct Link {
    socket: Box<dyn Socket>,
    codec: PacketCodec,
    received: BytesMut,
    packet: Vec<u8>,
    is_packet_whole: bool,
}

impl Link {
    pub async fn connect(host: &str, port: u16) -> Result<Self> {
        // It needs no keepalive, as the server sends heartbeats.
        let socket = Box::new(TcpStream::connect((host, port)).await?);
        socket.set_nodelay(true)?;
        let (mut codec, received, packet): (PacketCodec, _, _) = Default::default();
        codec.max_allowed_packet = MAX_PACKET_BYTES;
        Ok(Self { socket, codec, received, packet, is_packet_whole: false })
    }

    pub async fn secure(self, host: &str, options: &SslOpts) -> Result<Self> {
        // Anything else that has come in the clear must not pass for part of the secured stream.
        if !self.received.is_empty() {
            return Err(Error::Unexpected);
        }
        let connector = tokio_native_tls::TlsConnector::from(connector(options).await?);
        let socket =
            connector.connect(host, self.socket).await.map_err(mysql_async::Error::from)?;
        Ok(Self { socket: Box::new(socket), ..self })
    }

    /// Makes the next packet the one that [`Link::packet`] gives. The server's error is an error.
    #[inline]
    pub fn poll_packet(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if std::mem::take(&mut self.is_packet_whole) {
            if self.packet.len() > MAX_KEPT_BYTES {
                (self.packet, self.received) = (Vec::new(), self.received[..].into());
            }
            self.packet.clear();
        }
        while !self
            .codec
            .decode(&mut self.received, &mut self.packet)
            .map_err(mysql_async::Error::from)?
        {
            self.received.reserve(READ_BYTES);
            if ready!(pin!(self.socket.read_buf(&mut self.received)).poll(context))? == 0 {
                return Poll::Ready(Err(DriverError::ConnectionClosed.into()));
            }
        }
        self.is_packet_whole = true;
        Poll::Ready(if self.packet.first() == Some(&ERROR) { Err(self.refusal()) } else { Ok(()) })
    }

    #[inline]
    pub fn packet(&self) -> &[u8] {
        &self.packet
    }

    pub async fn receive(&mut self) -> Result<&[u8]> {
        poll_fn(|context| self.poll_packet(context)).await.map(|()| self.packet())
    }

    pub async fn send(&mut self, mut packet: &[u8]) -> Result<()> {
        let mut framed = BytesMut::new();
        self.codec.encode(&mut packet, &mut framed).map_err(mysql_async::Error::from)?;
        self.socket.write_all(&framed).await?;
        Ok(self.socket.flush().await?)
    }

    pub async fn command(&mut self, packet: &[u8]) -> Result<()> {
        self.codec.reset_seq_id();
        self.send(packet).await
    }

    /// The last value of the result's first row, which must be text, if there is one.
    pub async fn query(&mut self, sql: &str) -> Result<Option<String>> {
        const COM_QUERY: u8 = 3;
        self.command(&[&[COM_QUERY], sql.as_bytes()].concat()).await?;
        if self.receive().await?.first() == Some(&OK) {
            return Ok(None);
        }
        while self.receive().await?.first() != Some(&END) {}
        let mut value = None;
        while self.receive().await?.first() != Some(&END) {
            let mut row = Reader(self.packet());
            let last = std::iter::from_fn(|| row.packed_bytes().ok()).last();
            value = value.or(last.map(|text| String::from_utf8_lossy(text).into_owned()));
        }
        Ok(value)
    }

    fn refusal(&self) -> Error {
        // A server that turns a client away at once gives no SQL state.
        let has_state = self.packet.get(3) == Some(&b'#');
        let flags =
            if has_state { CapabilityFlags::CLIENT_PROTOCOL_41 } else { CapabilityFlags::empty() };
        match ParseBuf(&self.packet).parse(flags) {
            Ok(ErrPacket::Error(error)) => Error::Driver(error.into()),
            _ => Error::Unexpected,
        }
    }
}

pub(super) fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

/// What the driver makes of the same options.
async fn connector(options: &SslOpts) -> mysql_async::Result<TlsConnector> {
    let mut builder = TlsConnector::builder();
    for file in options.root_certs() {
        for authority in Certificate::stack_from_pem(&file.read().await?)? {
            builder.add_root_certificate(authority);
        }
    }
    if let Some(identity) = options.client_identity() {
        builder.identity(Identity::from_pkcs12(&identity.pkcs12_archive().read().await?, "")?);
    }
    Ok(builder
        .disable_built_in_roots(options.disable_built_in_roots())
        .danger_accept_invalid_certs(options.accept_invalid_certs())
        .danger_accept_invalid_hostnames(options.skip_domain_validation())
        .build()?)
}
