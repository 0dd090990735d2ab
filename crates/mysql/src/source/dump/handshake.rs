//! Logs in with the options that the driver is given, and in the same ways.

use mysql_async::{DriverError, Opts};
use mysql_common::constants::{CapabilityFlags as Flags, UTF8MB4_GENERAL_CI};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use openssl::error::ErrorStack;
use openssl::rsa::{Padding, Rsa};

use super::link::{END, Link, OK, serialized};
use crate::source::error::{Error, Result};
use crate::source::login::MAX_PACKET_BYTES;

/// From caching_sha2_password, and to it.
const KNOWN_PASSWORD: [u8; 2] = [1, 3];
const SEND_PASSWORD: [u8; 2] = [1, 4];
const SEND_PUBLIC_KEY: [u8; 1] = [2];

/// With `may_be_plain`, a server that offers no TLS is used without.
pub(super) async fn log_in(options: &Opts, may_be_plain: bool) -> Result<Link> {
    let host = options.ip_or_hostname();
    let mut link = Link::connect(host, options.tcp_port()).await?;
    let greeting = link.receive().await?.to_vec();
    let greeting: HandshakePacket<'_> = ParseBuf(&greeting).parse(()).or(Err(Error::Unexpected))?;
    let mut flags = Flags::CLIENT_PROTOCOL_41
        | Flags::CLIENT_SECURE_CONNECTION
        | Flags::CLIENT_LONG_PASSWORD
        | Flags::CLIENT_PLUGIN_AUTH;
    match (options.ssl_opts(), greeting.capabilities().contains(Flags::CLIENT_SSL)) {
        (Some(tls), true) => {
            flags |= Flags::CLIENT_SSL;
            let request = SslRequest::new(flags, MAX_PACKET_BYTES as u32, UTF8MB4_GENERAL_CI as u8);
            link.send(&serialized(&request)).await?;
            link = link.secure(host, tls).await?;
        }
        (Some(_), false) if !may_be_plain => {
            return Err(DriverError::NoClientSslFlagFromServer.into());
        }
        _ => {}
    }

    let mut proof = Proof::new(options, flags.contains(Flags::CLIENT_SSL), &greeting.nonce());
    let plugin = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let response = serialized(&HandshakeResponse::new(
        Some(proof.scramble(&plugin)?),
        greeting.server_version_parsed().unwrap_or_default(),
        options.user().map(str::as_bytes),
        None::<&[u8]>,
        Some(plugin),
        flags,
        options.connect_attributes().cloned(),
        MAX_PACKET_BYTES as u32,
    ));
    link.send(&response).await?;
    while link.receive().await?.first() != Some(&OK) {
        if let Some(answer) = proof.answer(link.packet())? {
            link.send(&answer).await?;
        }
    }
    Ok(link)
}

/// What to tell a server that is not yet convinced. No I/O.
struct Proof<'a> {
    options: &'a Opts,
    is_secure: bool,
    nonce: Vec<u8>,
}

impl<'a> Proof<'a> {
    fn new(options: &'a Opts, is_secure: bool, nonce: &[u8]) -> Self {
        Self { options, is_secure, nonce: nonce.to_vec() }
    }

    fn answer(&mut self, packet: &[u8]) -> Result<Option<Vec<u8>>> {
        let password = self.options.pass().unwrap_or_default().bytes().chain([0]);
        Ok(Some(match packet {
            _ if packet == KNOWN_PASSWORD => return Ok(None),
            _ if packet == SEND_PASSWORD && self.is_secure => password.collect(),
            _ if packet == SEND_PASSWORD => SEND_PUBLIC_KEY.to_vec(),
            [1, key @ ..] => {
                let masked = password.zip(self.nonce.iter().cycle()).map(|(it, mask)| it ^ mask);
                encrypt(&Vec::from_iter(masked), key).or(Err(Error::Unexpected))?
            }
            [END, ..] => {
                let request: AuthSwitchRequest<'_> =
                    ParseBuf(packet).parse(()).or(Err(Error::Unexpected))?;
                *self = Self::new(self.options, self.is_secure, request.plugin_data());
                self.scramble(&request.auth_plugin())?
            }
            _ => return Err(Error::Unexpected),
        }))
    }

    fn scramble(&self, plugin: &AuthPlugin<'_>) -> Result<Vec<u8>> {
        match plugin {
            AuthPlugin::CachingSha2Password | AuthPlugin::MysqlNativePassword => {}
            AuthPlugin::MysqlClearPassword if self.options.enable_cleartext_plugin() => {}
            other => {
                let name = String::from_utf8_lossy(other.as_bytes()).into_owned();
                return Err(DriverError::UnknownAuthPlugin { name }.into());
            }
        }
        let data = plugin.gen_data(self.options.pass(), &self.nonce);
        Ok(data.as_ref().map(serialized).unwrap_or_default())
    }
}

fn encrypt(plain: &[u8], key: &[u8]) -> std::result::Result<Vec<u8>, ErrorStack> {
    let key = Rsa::public_key_from_pem(key)?;
    let mut encrypted = vec![0; key.size() as usize];
    key.public_encrypt(plain, &mut encrypted, Padding::PKCS1_OAEP).map(|_| encrypted)
}

#[cfg(test)]
mod tests {
    use mysql_async::OptsBuilder;

    use super::*;

    #[test]
    fn the_password_itself_is_sent_only_inside_tls_or_as_an_iam_token() {
        let answer = |is_token, is_secure, packet: &[u8]| {
            let options = OptsBuilder::default().pass(Some("pw")).enable_cleartext_plugin(is_token);
            Proof::new(&options.into(), is_secure, &[7; 20]).answer(packet).ok().flatten()
        };
        let (password, switch) = (Some(b"pw\0".to_vec()), b"\xfemysql_clear_password\0");
        assert_eq!(answer(false, true, &SEND_PASSWORD), password);
        assert_eq!(answer(false, false, &SEND_PASSWORD), Some(SEND_PUBLIC_KEY.to_vec()));
        assert_eq!(answer(true, true, switch), password);
        assert_eq!(answer(false, true, switch), None);
        assert_eq!(answer(false, false, b"\x01no key"), None);
        assert_eq!(answer(false, true, b"\xfeclient_ed25519\0"), None);
    }
}
