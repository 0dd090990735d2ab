//! What a connection is opened with: TLS, and a password or a token.
//!
//! TLS is OpenSSL's, as with MySQL's own client. The driver's rustls cannot do VERIFY_CA.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use mysql_async::{ClientIdentity, Opts, OptsBuilder, SslOpts};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::stack::Stack;
use openssl::x509::X509;
use secrecy::{ExposeSecret, SecretString};
use skidway_config::{Auth, Mysql, SslMode};
use skidway_core::{Fault, Millis, now};
use skidway_identity::{Bearer, LoginError, rds};

use super::locked;

/// The protocol's limit. Without it the driver adopts the server's, which an event can exceed.
pub(super) const MAX_PACKET_BYTES: usize = 1 << 30;
const TOKEN_MARGIN: Millis = 300_000;

/// The authority's file, the certificate's and the key's.
type Files = [Option<Vec<u8>>; 3];

#[derive(Default)]
pub(super) struct Login {
    /// Kept while the files stay the same, since the driver sets TLS up once for each.
    options: Mutex<Option<(Files, Opts)>>,
    token: Mutex<Option<Bearer>>,
}

impl Login {
    /// Secrets and files are read each time, so they can be rotated.
    pub async fn options(&self, config: &Mysql) -> Result<OptsBuilder, Fault> {
        let password = match config.auth {
            Auth::Password => config.password.reveal()?,
            Auth::RdsIam => self.token(config).await?,
        };
        let tls = &config.tls;
        let files = [read(&tls.ca_file)?, read(&tls.cert_file)?, read(&tls.key_file)?];
        let mut known = locked(&self.options);
        let options = match known.take().filter(|(before, _)| *before == files) {
            Some((_, options)) => options,
            None => options(config, &files)?,
        };
        *known = Some((files, options.clone()));
        Ok(OptsBuilder::from_opts(options).pass(Some(password.expose_secret())))
    }

    async fn token(&self, config: &Mysql) -> Result<SecretString, Fault> {
        let is_fresh = |bearer: &Bearer| now() + TOKEN_MARGIN < bearer.expires_at;
        if let Some(bearer) = locked(&self.token).clone().filter(is_fresh) {
            return Ok(bearer.token.into());
        }
        let config = config.clone();
        let minted = tokio::task::spawn_blocking(move || rds::mint(&config)).await;
        let minted = minted.unwrap_or_else(|error| Err(LoginError::Unavailable(error.to_string())));
        let bearer = minted.map_err(|error| {
            let (cause, fix) = error.into_cause_and_fix();
            Fault::transient("mysql_no_token", format!("cannot log in with IAM: {cause}"), fix)
        })?;
        Ok(locked(&self.token).insert(bearer).token.clone().into())
    }
}

fn options(config: &Mysql, files: &Files) -> Result<Opts, Fault> {
    let key_password = config.tls.key_password.as_ref().map(|it| it.reveal()).transpose()?;
    let ssl = ssl_options(config.ssl_mode(), files, &key_password.unwrap_or_default());
    let options = OptsBuilder::default()
        .ip_or_hostname(&config.host)
        .tcp_port(config.port)
        .user(Some(&config.user))
        .ssl_opts(ssl.map_err(unusable)?)
        .enable_cleartext_plugin(config.auth == Auth::RdsIam)
        .prefer_socket(false)
        .max_allowed_packet(Some(MAX_PACKET_BYTES))
        .tcp_keepalive(Some(Duration::from_secs(30)))
        .stmt_cache_size(0)
        .connect_attribute("program_name", "skidway");
    Ok(options.into())
}

fn ssl_options(
    mode: SslMode,
    [authority, certificate, key]: &Files,
    key_password: &SecretString,
) -> Result<Option<SslOpts>, Box<dyn Error>> {
    let mut options = SslOpts::default()
        .with_danger_accept_invalid_certs(mode < SslMode::VerifyCa)
        .with_danger_skip_domain_validation(mode < SslMode::VerifyIdentity);
    if let Some(authority) = authority {
        X509::from_pem(authority).map_err(|_| "ca_file has no certificate")?;
        options = options.with_root_certs(vec![authority.clone().into()]);
        options = options.with_disable_built_in_roots(true);
    }
    if let (Some(certificate), Some(key)) = (certificate, key) {
        let archive = archive(certificate, key, key_password)?;
        options = options.with_client_identity(Some(ClientIdentity::new(archive.into())));
    }
    Ok((mode != SslMode::Disabled).then_some(options))
}

/// The driver takes a client's certificate only as PKCS #12.
fn archive(chain: &[u8], key: &[u8], password: &SecretString) -> Result<Vec<u8>, Box<dyn Error>> {
    let key = PKey::private_key_from_pem_passphrase(key, password.expose_secret().as_bytes())
        .map_err(|_| "key_file has no key, or key_password does not open it")?;
    let mut chain = X509::stack_from_pem(chain).into_iter().flatten();
    let (own, mut issuers) = (chain.next().ok_or("cert_file has no certificate")?, Stack::new()?);
    chain.try_for_each(|issuer| issuers.push(issuer))?;
    let archive = Pkcs12::builder().pkey(&key).cert(&own).ca(issuers).build2("");
    Ok(archive.map_err(|_| "key_file is not the key of cert_file")?.to_der()?)
}

fn read(path: &Option<PathBuf>) -> Result<Option<Vec<u8>>, Fault> {
    let read = |path: &PathBuf| {
        std::fs::read(path).map_err(|error| unusable(format!("{}: {error}", path.display())))
    };
    path.as_ref().map(read).transpose()
}

/// Transient, since files that are being rotated may disagree for a moment.
fn unusable(why: impl std::fmt::Display) -> Fault {
    Fault::transient(
        "mysql_tls",
        format!("cannot set up TLS for MySQL: {why}"),
        "Check that the files under mysql.tls are there, and are PEM.",
    )
}
