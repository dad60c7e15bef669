//! Proves to a catalog who is asking: with a bearer token, with one from OAuth, or with a SigV4 signature.

use object_store::{
    aws::{AwsAuthorizer, AwsCredential},
    client::HttpRequest,
};
use parking_lot::Mutex;
use reqwest::{
    Request,
    header::{AUTHORIZATION, HeaderValue},
};
use streamjob_api::{IcebergSigv4, IcebergSink};

use crate::{
    aws_identity::AwsIdentity,
    oauth::{Grant, request_token},
    secret::Credentials,
    token::Token,
};

#[derive(Default)]
pub struct Login {
    /// With the Secret that it was issued for.
    token: Mutex<Option<(Credentials, Token)>>,
    identity: AwsIdentity,
}

impl Login {
    /// Returns whether there was a token from OAuth, which the next request replaces.
    pub fn forget_token(&self) -> bool {
        self.token.lock().take().is_some()
    }

    pub async fn authorize(
        &self,
        request: &mut Request,
        spec: &IcebergSink,
        secret: &Credentials,
    ) -> Result<(), String> {
        if let Some(sigv4) = &spec.sigv4 {
            return self.sign(request, sigv4, secret).await;
        }
        let token = match &secret.token {
            Some(_) if spec.oauth.is_some() || secret.client_id.is_some() => {
                return Err("its Secret must have either token, or clientId and clientSecret for OAuth".into());
            }
            Some(token) => token.trim().to_owned(),
            None if spec.oauth.is_some() || secret.client_id.is_some() || secret.client_secret.is_some() => {
                self.oauth_token(spec, secret).await?
            }
            None => return Ok(()),
        };
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| "its token must be one line")?;
        header.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, header);
        Ok(())
    }

    async fn oauth_token(&self, spec: &IcebergSink, secret: &Credentials) -> Result<String, String> {
        let is_fresh = |(old, token): &(Credentials, Token)| old == secret && token.age() < token.lifetime * 3 / 4;
        if let Some((_, token)) = self.token.lock().clone().filter(is_fresh) {
            return Ok(token.value);
        }
        let oauth = spec.oauth.clone().unwrap_or_default();
        let grant = Grant {
            url: oauth.token_url.unwrap_or_else(|| format!("{}/v1/oauth/tokens", spec.catalog.trim_end_matches('/'))),
            scope: oauth.scope.or(Some("catalog".into())),
            audience: oauth.audience,
            is_client_in_form: true,
        };
        let token = request_token(&grant, secret).await?;
        *self.token.lock() = Some((secret.clone(), token.clone()));
        Ok(token.value)
    }

    async fn sign(&self, request: &mut Request, sigv4: &IcebergSigv4, secret: &Credentials) -> Result<(), String> {
        let keys = match secret.aws_key_id.clone().zip(secret.aws_secret_key.clone()) {
            Some((key_id, secret_key)) => AwsCredential { key_id, secret_key, token: secret.aws_token.clone() }.into(),
            None => self.identity.keys(&sigv4.region).await.map_err(|cause| {
                format!("the pod has no AWS identity for sigv4 ({cause}). Give it one, or put keys in the Secret")
            })?,
        };
        // The signer panics on text that cannot be in a header.
        if [&keys.key_id].into_iter().chain(&keys.token).any(|text| !text.bytes().all(|it| it.is_ascii_graphic())) {
            return Err("its AWS keys must each be one word".into());
        }
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let mut signed = HttpRequest::new(body.to_vec().into());
        *signed.uri_mut() = request.url().as_str().parse().map_err(|_| "that is no HTTP address")?;
        (*signed.method_mut(), *signed.headers_mut()) = (request.method().clone(), request.headers().clone());
        let signer = AwsAuthorizer::new(&keys, sigv4.service.as_deref().unwrap_or("execute-api"), &sigv4.region);
        signer.try_authorize(&mut signed, None).map_err(|error| error.to_string())?;
        *request.headers_mut() = signed.headers().clone();
        Ok(())
    }
}
