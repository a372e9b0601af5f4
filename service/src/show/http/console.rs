//! The web console: the files in `web/`, served as they are. They hold no data, so they need no API
//! key. The pages ask `/graphql` for everything, like any other consumer.

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use xxhash_rust::xxh3::xxh3_64;

/// Nothing runs or loads but these files, and the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const PAGE: &str = "index.html";

macro_rules! embed {
    ($($name:literal,)*) => {
        &[$(File { name: $name, text: include_str!(concat!("../../../web/", $name)) }),*]
    };
}

const FILES: &[File] = embed![
    "api.js",
    "charts/bar.js",
    "charts/channels.js",
    "charts/lines.js",
    "charts/plot.js",
    "charts/scale.js",
    "charts/timeline.js",
    "device/channels.js",
    "device/history.js",
    "device/summary.js",
    "device/values.js",
    "dom.js",
    "examples.js",
    "format.js",
    "icon.svg",
    "index.html",
    "links.js",
    "main.js",
    "measures.js",
    "pages/device.js",
    "pages/devices.js",
    "pages/events.js",
    "pages/fleet.js",
    "pages/key.js",
    "pages/plant.js",
    "pages/query.js",
    "pages/search.js",
    "parts/devices.js",
    "parts/events.js",
    "parts/health.js",
    "parts/layout.js",
    "parts/table.js",
    "styles/charts.css",
    "styles/frame.css",
    "styles/parts.css",
];

#[derive(Debug)]
struct File {
    name: &'static str,
    text: &'static str,
}

/// `GET /` and the files under `/console/`.
pub fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, file| {
        let tag = format!("\"{:016x}\"", xxh3_64(file.text.as_bytes()));
        let serve = move |request: HeaderMap| async move { file.respond(&tag, &request) };
        router.route(&file.path(), get(serve))
    })
}

impl File {
    fn path(&self) -> String {
        match self.name {
            PAGE => "/".into(),
            name => format!("/console/{name}"),
        }
    }

    fn content_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "application/octet-stream",
        }
    }

    fn respond(&self, tag: &str, request: &HeaderMap) -> Response {
        // A browser asks again on each load, so it never mixes the modules of two releases.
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
        (headers, [(header::CONTENT_TYPE, self.content_type())], self.text).into_response()
    }
}

/// The weak comparison of RFC 9110, section 13.1.2: a proxy that compresses a file weakens its tag.
fn is_cached(tag: &str, request: &HeaderMap) -> bool {
    let lists = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|it| it.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .any(|held| held == "*" || held.strip_prefix("W/").unwrap_or(held) == tag)
}
