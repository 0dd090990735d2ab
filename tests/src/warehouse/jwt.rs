//! The signed tokens with which BigQuery and Snowflake let an RSA key log in.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use ring::{digest, rand};
use serde_json::Value;

const LIFETIME_SECONDS: u64 = 600;

pub struct Key(RsaKeyPair);

impl Key {
    pub fn from_pem(pem: &str) -> Result<Self> {
        let (_, rest) = (pem.split_once("-----BEGIN PRIVATE KEY-----"))
            .context("the tests need a PKCS#8 private key that is not encrypted")?;
        let body = rest.chars().take_while(|&c| c != '-').filter(|c| !c.is_whitespace());
        let der = STANDARD.decode(body.collect::<String>())?;
        RsaKeyPair::from_pkcs8(&der).map(Self).map_err(|error| anyhow!("bad RSA key: {error}"))
    }

    /// Adds the times of issue and expiry to the claims, and signs them with RS256.
    pub fn sign(&self, mut claims: Value) -> Result<String> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        claims["iat"] = now.into();
        claims["exp"] = (now + LIFETIME_SECONDS).into();
        let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"RS256","typ":"JWT"}"#);
        let message = format!("{header}.{}", URL_SAFE_NO_PAD.encode(claims.to_string()));
        let mut signature = vec![0; self.0.public().modulus_len()];
        (self.0)
            .sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message.as_bytes(), &mut signature)
            .map_err(|_| anyhow!("cannot sign with this key"))?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }

    /// The SHA-256 of the public key's SubjectPublicKeyInfo, in Base64.
    pub fn fingerprint(&self) -> String {
        const RSA_ALGORITHM: &[u8] =
            b"\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
        const BIT_STRING: u8 = 0x03;
        const SEQUENCE: u8 = 0x30;
        // Keys of 2,048 to 8,192 bits all have two-byte lengths.
        let der = |tag: u8, body: Vec<u8>| {
            [&[tag, 0x82], &(body.len() as u16).to_be_bytes(), body.as_slice()].concat()
        };
        let bits = der(BIT_STRING, [&[0], self.0.public().as_ref()].concat());
        let info = der(SEQUENCE, [RSA_ALGORITHM, &bits].concat());
        STANDARD.encode(digest::digest(&digest::SHA256, &info))
    }
}
