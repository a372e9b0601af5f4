//! Each `sslmode`, against certificates that are right and wrong.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    process::Command,
    time::Duration,
};

use cablewatch_service::store::Connection;

use super::*;
use crate::postgres::{Postgres, psql, try_psql};

/// Makes `NAME.key` and `NAME.crt`: an authority's without an issuer, else one for 127.0.0.1.
fn certify(folder: &Path, name: &str, issuer: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
         -subj /CN={name} -keyout {name}.key -out {name}.crt"
    );
    if let Some(issuer) = issuer {
        arguments += &format!(
            " -CA {issuer}.crt -CAkey {issuer}.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        );
    }
    openssl(folder, name, &arguments);
}

/// Makes `NAME.key` and `NAME.crt` as PostgreSQL's manual does, which gives X.509 version 1.
fn certify_as_version_1(folder: &Path, name: &str, key: &str) {
    let request = format!("-nodes -subj /CN={name} -keyout {name}.key -out {name}.csr");
    openssl(folder, name, &format!("req -new -newkey {key} {request}"));
    let signing = format!("-in {name}.csr -days 2 -CA ours.crt -CAkey ours.key -out {name}.crt");
    openssl(folder, name, &format!("x509 -req {signing}"));
    let text = openssl(folder, name, &format!("x509 -in {name}.crt -noout -text"));
    assert!(text.contains("Version: 1 "), "this test needs an OpenSSL before 3.2");
}

/// Runs a command, and leaves `NAME.key` fit for the server to read.
fn openssl(folder: &Path, name: &str, arguments: &str) -> String {
    let output = succeed(Command::new("openssl").args(arguments.split(' ')).current_dir(folder));
    let (key, owner) = (folder.join(format!("{name}.key")), folder.metadata().unwrap());
    fs::set_permissions(&key, Permissions::from_mode(0o600)).unwrap();
    chown(key, Some(owner.uid()), Some(owner.gid())).unwrap();
    output
}

/// Whether our connection is encrypted, as `t` or `f`. psql's must be the same.
#[track_caller]
fn is_encrypted(url: &str) -> String {
    let sql = "SELECT left(ssl::text, 1) FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    let connection = Connection::read_only(&Settings::at(url)).unwrap();
    let ours: String = connection.one(sql, &[], |row| row.get(0)).unwrap();
    assert_eq!(ours, psql(url, sql));
    ours
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn version_1_certificates_work_unless_we_have_to_verify_them() {
    let server = Postgres::start();
    let (url, folder) = (server.url(), server.folder());
    fill(&url, &["a"]);
    certify(folder, "ours", None);
    let curve = "ec -pkeyopt ec_paramgen_curve:P-256";
    certify_as_version_1(folder, "postgres", curve);
    let rules = "hostssl all all 127.0.0.1/32 md5 clientcert=verify-full";
    fs::write(folder.join("pg_hba.conf"), rules).unwrap();
    // libpq wants a key that the user or root owns.
    let home = tempfile::tempdir().unwrap();
    let key = home.path().join("key");
    fs::copy(folder.join("postgres.key"), &key).unwrap();
    let (place, key) = (folder.display(), key.display());
    let url = format!("{url}?sslcert={place}/postgres.crt&sslkey={key}");
    for (key, version) in [("rsa:2048", "1.3"), ("rsa:2048", "1.2"), (curve, "1.2")] {
        certify_as_version_1(folder, "server", key);
        let settings = format!(
            "ssl = on\nssl_ca_file = 'ours.crt'\nssl_max_protocol_version = 'TLSv{version}'"
        );
        fs::write(folder.join("postgresql.auto.conf"), settings).unwrap();
        server.restart();
        for mode in ["allow", "prefer", "require"] {
            assert_eq!(is_encrypted(&format!("{url}&sslmode={mode}")), "t");
        }
    }
    let verified = format!("{url}&sslmode=verify-ca&sslrootcert={place}/ours.crt");
    assert_refused(&mut export(&verified), "version 1 certificate cannot be verified");
    assert_refused(&mut export(&format!("{url}&sslkey={place}/server.key")), "KeyMismatch");
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn allow_and_prefer_fall_back_to_plain_text_and_require_never_does() {
    let server = Postgres::start();
    let (url, folder) = (server.url(), server.folder());
    fill(&url, &["a"]);
    certify(folder, "server", None);
    let configure = |rule: &str, settings: &str| {
        fs::write(folder.join("pg_hba.conf"), format!("{rule} all all 127.0.0.1/32 md5")).unwrap();
        fs::write(folder.join("postgresql.auto.conf"), format!("ssl = on\n{settings}")).unwrap();
        server.restart();
    };
    let obsolete = "ssl_min_protocol_version = 'TLSv1'\nssl_max_protocol_version = 'TLSv1.1'";
    for (rule, settings, complaint) in
        [("hostnossl", "", "SSL encryption"), ("host", obsolete, "TLS handshake")]
    {
        configure(rule, settings);
        for mode in ["allow", "prefer"] {
            assert_eq!(is_encrypted(&format!("{url}?sslmode={mode}")), "f");
        }
        let required = format!("{url}?sslmode=require");
        assert_eq!(try_psql(&required, "SELECT"), None);
        assert_refused(&mut export(&required), complaint);
    }
    let mistaken = url.replace(PASSWORD, "wrong");
    assert_refused(&mut export(&mistaken), "; without TLS: password authentication failed");

    configure("host", "");
    let failures = || server.log().matches("password authentication failed").count();
    let before = failures();
    assert_refused(&mut export(&mistaken), "password authentication failed");
    assert_eq!(failures(), before + 1, "the password was sent again without TLS");
    let own = format!("{url}?sslmode=verify-ca&sslrootcert={}/server.crt", folder.display());
    assert_refused(&mut export(&own), "is an authority's");
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn the_server_is_verified_as_sslmode_says() {
    let server = Postgres::start();
    let (url, folder) = (server.url(), server.folder());
    fill(&url, &["a"]);
    let with = |parameters: &str| {
        let mut command = export(&format!("{url}?{parameters}"));
        command.current_dir(folder);
        command
    };
    let expected = succeed(&mut with("sslmode=prefer"));
    assert_refused(&mut with("sslmode=require"), "server does not support TLS");

    for (name, issuer) in
        [("ours", None), ("other", None), ("server", Some("ours")), ("postgres", Some("ours"))]
    {
        certify(folder, name, issuer);
    }
    psql(&url, "ALTER SYSTEM SET ssl = on");
    psql(&url, "ALTER SYSTEM SET ssl_ca_file = 'ours.crt'");
    let admit = |rule: &str| {
        fs::write(folder.join("pg_hba.conf"), rule).unwrap();
        server.restart();
    };
    admit("hostssl all all 127.0.0.1/32 md5");
    let misnamed = "hostaddr=127.0.0.1&host=db.invalid";
    for parameters in [
        "",
        "sslmode=require",
        "sslmode=verify-full&sslrootcert=ours.crt",
        &format!("sslmode=verify-ca&sslrootcert=ours.crt&{misnamed}"),
    ] {
        assert_eq!(succeed(&mut with(parameters)), expected, "{parameters}");
    }
    for (parameters, complaint) in [
        ("sslmode=disable", "no encryption"),
        ("sslmode=require&sslrootcert=other.crt", "UnknownIssuer"),
        ("sslmode=verify-ca&sslrootcert=other.crt", "UnknownIssuer"),
        ("sslmode=verify-full&sslrootcert=other.crt", "UnknownIssuer"),
        (&format!("sslmode=verify-full&sslrootcert=ours.crt&{misnamed}"), "not valid for name"),
        ("sslmode=verify-ca", "needs sslrootcert"),
        ("sslmode=verify-full&sslrootcert=absent.crt", "cannot read certificates"),
    ] {
        assert_refused(&mut with(parameters), complaint);
    }
    let mut by_the_system = with("");
    by_the_system.env("PGSSLMODE", "verify-full");
    assert_refused(by_the_system.env("SSL_CERT_FILE", "other.crt"), "UnknownIssuer");
    assert_eq!(succeed(by_the_system.env("SSL_CERT_FILE", "ours.crt")), expected);

    admit("hostssl all all 127.0.0.1/32 cert");
    assert_refused(&mut with("sslmode=require"), "requires a valid client certificate");
    assert_eq!(succeed(&mut with("sslcert=postgres.crt&sslkey=postgres.key")), expected);
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_shard_is_verified_by_its_coordinator_and_as_strictly_as_a_watcher_asks() {
    let (main, shard) = (Postgres::start(), Postgres::start());
    for server in [&main, &shard] {
        certify(server.folder(), "ours", None);
        certify(server.folder(), "server", Some("ours"));
        psql(&server.url(), "ALTER SYSTEM SET ssl = on");
        fs::write(server.folder().join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 md5").unwrap();
        server.restart();
    }
    // The coordinator's own folder has another `ours.crt`.
    let checked = format!("{}?sslmode=verify-full&sslrootcert=ours.crt", shard.url());
    let mut init = cablewatch(&["db", "init", "--db", &main.url(), "--shard", &checked]);
    succeed(init.current_dir(shard.folder()));
    fill(&main.url(), &["a"]);
    assert_eq!(succeed(&mut export(&main.url())).lines().count(), 1);

    let ours = main.folder().join("ours.crt");
    let alter =
        |it: &str| psql(&main.url(), &format!("ALTER SERVER cablewatch_shard_0 OPTIONS ({it})"));
    alter(&format!("SET sslrootcert '{}'", ours.display()));
    let (code, out, log) = finish(&mut export(&main.url()));
    assert!(code == 1 && out.is_empty() && log.contains("certificate verify failed"), "{log}");

    alter("SET sslmode 'prefer', DROP sslrootcert");
    let strict = format!("{}?sslmode=verify-full&sslrootcert={}", main.url(), ours.display());
    eventually(|| {
        let writer = open(&Settings::at(&strict));
        writer.submit(good("a", 20));
        let failure = writer.close(Duration::from_secs(2)).expect_err("the shard was trusted");
        failure.to_string().contains("invalid peer certificate")
    });
}
