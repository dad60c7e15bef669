//! Keeps out other users of this machine, who lack the token, and other sites that are open in the browser, which
//! give themselves away by `Host` or `Origin`.

use aws_lc_rs::{constant_time::verify_slices_are_equal, rand};
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, Method, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};

use super::error::ApiError;
use crate::cli::error::Error;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    // The page's address holds the token.
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The first segment of every path.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 16];
        rand::fill(&mut bytes).map_err(|_| Error::other("cannot make a token: the system gives no random numbers"))?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// `routes` are matched only after the guard, since matching a path takes longer the more of it is right.
pub fn protect(routes: Router, token: Token) -> Router {
    Router::new().fallback_service(routes).layer(from_fn_with_state(token, guard))
}

async fn guard(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = match admit(&token, &request) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(token: &Token, request: &Request) -> Result<(), ApiError> {
    let value = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(host) = value(header::HOST).filter(|host| is_loopback(host)) else {
        return Err(ApiError::forbidden("this server answers only as 127.0.0.1, localhost or [::1]"));
    };
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    if !value(header::ORIGIN).map_or(is_read, |origin| origin.eq_ignore_ascii_case(&format!("http://{host}"))) {
        return Err(ApiError::forbidden(format!("this request must come from the page, with Origin: http://{host}")));
    }
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    verify_slices_are_equal(given.as_bytes(), token.0.as_bytes()).map_err(|_| {
        ApiError::not_found(
            "the token in this address is wrong or of an earlier run. Open the address that was printed",
        )
    })
}

/// With any port, since the browser may be at the other end of a tunnel.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|loopback| name.eq_ignore_ascii_case(loopback))
}
