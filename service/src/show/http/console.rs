//! Serves the web console, whose files in `web/` are embedded in the binary. The files hold no
//! data, so they need no API key. The pages get their data from `/graphql`, like any other
//! consumer.

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use include_dir::{Dir, File, include_dir};
use xxhash_rust::xxh3::xxh3_64;

/// The Content-Security-Policy. The browser may load and run only these files, and Trusted Types
/// stop any script from parsing a string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const PAGE: &str = "index.html";

/// Cargo rebuilds when an embedded file changes. It does not notice a new file by itself, but does
/// notice the edit that makes another file load it.
static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

#[derive(Clone, Copy, Debug)]
struct Asset {
    name: &'static str,
    content_type: &'static str,
    bytes: &'static [u8],
}

/// `GET /` and the files under `/console/`.
pub fn router() -> Router {
    assets(&WEB).into_iter().fold(Router::new(), |router, asset| {
        let tag = format!("\"{:016x}\"", xxh3_64(asset.bytes));
        let serve = move |request: HeaderMap| async move { asset.respond(&tag, &request) };
        router.route(&asset.path(), get(serve))
    })
}

fn assets(folder: &'static Dir<'_>) -> Vec<Asset> {
    folder.files().filter_map(Asset::new).chain(folder.dirs().flat_map(assets)).collect()
}

impl Asset {
    /// Returns `None` for other types of file, so that an editor's backup is never served.
    fn new(file: &'static File<'_>) -> Option<Self> {
        let content_type = match file.path().extension()?.to_str()? {
            "html" => "text/html; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "js" => "text/javascript; charset=utf-8",
            "svg" => "image/svg+xml",
            _ => return None,
        };
        Some(Self { name: file.path().to_str()?, content_type, bytes: file.contents() })
    }

    fn path(&self) -> String {
        match self.name {
            PAGE => "/".into(),
            name => format!("/console/{name}"),
        }
    }

    fn respond(&self, tag: &str, request: &HeaderMap) -> Response {
        // `no-cache` makes the browser revalidate each file on every load, so it never mixes
        // modules from two releases.
        let headers = [
            (header::ETAG, tag),
            (header::CACHE_CONTROL, "no-cache"),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        if is_cached(tag, request) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        (headers, [(header::CONTENT_TYPE, self.content_type)], self.bytes).into_response()
    }
}

/// Whether `If-None-Match` lists this ETag. It uses the weak comparison of RFC 9110, section
/// 13.1.2, because a proxy that compresses a file marks its ETag as weak.
fn is_cached(tag: &str, request: &HeaderMap) -> bool {
    let lists = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|it| it.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .any(|held| held == "*" || held.strip_prefix("W/").unwrap_or(held) == tag)
}
