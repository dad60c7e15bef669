"""What botocore makes of signatures and temporary keys."""

import hashlib
import re
from urllib.parse import parse_qsl

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import Session

AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(.*), ?SignedHeaders=(.*), ?Signature=(.*)")


def is_signed(request, key, secret, region, service):
    """Whether a request, as a server got it, has the signature that botocore gives it."""
    headers, body = dict(request["headers"]), request["body"].encode()
    scope, names, signature = AUTHORIZATION.fullmatch(headers["authorization"]).groups()
    path, _, query = request["target"].partition("?")
    signed = {name: headers[name] for name in names.split(";")}
    copy = AWSRequest(request["method"], f"http://{signed['host']}{path}", signed, body, dict(parse_qsl(query)))
    copy.context["timestamp"] = signed["x-amz-date"]
    signer = SigV4Auth(Credentials(key, secret), service, region)
    expected = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    digest = hashlib.sha256(body).hexdigest()
    return (scope, signature, headers.get("x-amz-content-sha256", digest)) == (signer.scope(copy), expected, digest)


def temporary_keys(endpoint, key, secret):
    """Keys with a session token from MinIO, under the names by which a catalog vends them."""
    sts = Session().create_client(
        "sts", "us-east-1", endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret
    )
    keys = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="tests")["Credentials"]
    return {
        "s3.access-key-id": keys["AccessKeyId"],
        "s3.secret-access-key": keys["SecretAccessKey"],
        "s3.session-token": keys["SessionToken"],
    }
