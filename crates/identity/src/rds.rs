//! The tokens that RDS and Aurora take in place of a password.

use skidway_config::Mysql;
use skidway_core::{Millis, now};

use crate::sigv4::Signer;
use crate::{Bearer, LoginError, aws};

pub fn mint(server: &Mysql) -> Result<Bearer, LoginError> {
    let region = server.region.clone().or_else(|| region_in(&server.host));
    let region = region.or_else(|| std::env::var("AWS_REGION").ok()).ok_or_else(|| {
        LoginError::refused("the server's AWS region is not known", "Write it as mysql.region.")
    })?;
    let (credentials, signed_at) = (aws::credentials()?, now());
    let (address, session) =
        (format!("{}:{}", server.host, server.port), credentials.session_token.as_deref());
    Ok(Bearer {
        token: token(
            &aws::signer(&credentials, &region),
            session,
            &address,
            &server.user,
            signed_at,
        ),
        principal: server.user.clone(),
        expires_at: aws::expiry(&credentials, signed_at),
    })
}

fn region_in(host: &str) -> Option<String> {
    Some(host.strip_suffix(".rds.amazonaws.com")?.rsplit_once('.')?.1.to_owned())
}

fn token(
    signer: &Signer<'_>,
    session: Option<&str>,
    address: &str,
    user: &str,
    now: Millis,
) -> String {
    let query = [("Action", "connect"), ("DBUser", user)];
    signer.presign_get("rds-db", address, &query, session, now).replacen("https://", "", 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those of botocore, with these keys and this clock.
    #[test]
    fn a_token_is_signed_as_awss_own_library_does() {
        const HOST: &str = "db.abc.eu-west-1.rds.amazonaws.com";
        let region = &region_in(HOST).unwrap();
        let signer = Signer { key_id: "AKIDEXAMPLE", secret: "secret/key", region };
        for (session, signature) in [
            (None, "dee613606d6e3e2c3cb21282f1d5bcb63b3bcb1b6aaf62482c8c13e0944c6d04"),
            (Some("a/b+c=="), "838e1201e079068d03d49ddff8fecf6e7e3909eee8f6d9f0503f0575dbbaeecc"),
        ] {
            let token =
                token(&signer, session, &format!("{HOST}:3306"), "skid way", 1_700_000_000_000);
            let start = format!("{HOST}:3306/?Action=connect&DBUser=skid%20way&");
            assert!(token.starts_with(&start) && token.ends_with(signature), "{token}");
        }
    }
}
