"""The one translation of the user's S3A settings and AWS environment into a Bucket. It runs on the driver."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from matchlake.lake.errors import MatchlakeError, UsageError, keep_secret, redact
from matchlake.lake.spark.settings import hadoop_settings
from matchlake.lake.stores.s3 import ENCRYPTIONS, Bucket, Keys

# S3A's settings, without the prefix `fs.s3a.`.
Settings = dict[str, str]

AWS_ENDPOINT = "https://s3.amazonaws.com"
# Hadoop's credential providers, by the place that each takes credentials from.
PROVIDERS = {
    "SimpleAWSCredentialsProvider": "settings",
    "TemporaryAWSCredentialsProvider": "settings",
    "EnvironmentVariableCredentialsProvider": "environment",
    "ProfileCredentialsProvider": "environment",
    "ProfileAWSCredentialsProvider": "environment",
    "WebIdentityTokenCredentialsProvider": "environment",
    "WebIdentityTokenFileCredentialsProvider": "environment",
    "DefaultAWSCredentialsProviderChain": "environment",
    "DefaultCredentialsProvider": "environment",
    "IAMInstanceCredentialsProvider": "host",
    "InstanceProfileCredentialsProvider": "host",
    "ContainerCredentialsProvider": "host",
    "EC2ContainerCredentialsProviderWrapper": "host",
    "AnonymousAWSCredentialsProvider": "nowhere",
}
# Only Hadoop could follow these, so half of a job's requests would go against them.
UNSUPPORTED = {
    "assumed.role.arn": "name the role in an AWS profile",
    "security.credential.provider.path": "give the keys in Spark's settings, the environment or an AWS profile",
    "delegation.token.binding": "give the keys in Spark's settings, the environment or an AWS profile",
    "proxy.host": "reach the store directly",
    "acl.default": "grant access by a bucket policy",
    "custom.signers": "use a store that takes standard signatures",
    "accesspoint.arn": "use the access point's alias as the bucket's name",
    "requester.pays.enabled": "use a bucket whose owner pays",
    "encryption.context": "use SSE-KMS without a context",
}


def bucket_named(name: str) -> Bucket:
    """The bucket as the user has set it up. A setting that cannot be honoured is refused by name."""
    environment = {variable: value for variable, value in os.environ.items() if variable.startswith("AWS_")}
    return _translate(name, frozenset(_s3a_settings(name).items()), frozenset(environment.items()))


def _s3a_settings(bucket: str) -> Settings:
    hadoop = hadoop_settings()
    settings: Settings = {}
    for prefix in ("fs.s3a.", f"fs.s3a.bucket.{bucket}."):
        settings |= {name.removeprefix(prefix): value for name, value in hadoop.items() if name.startswith(prefix)}
    return {name: value for name, value in settings.items() if value}


@cache
def _translate(name: str, given: frozenset[tuple[str, str]], environment: frozenset[tuple[str, str]]) -> Bucket:
    """Cached for as long as the settings and the environment stay the same, since it may ask AWS."""
    settings = dict(given)
    for setting, remedy in UNSUPPORTED.items():
        if settings.get(setting, "false") != "false":
            raise UsageError(f"fs.s3a.{setting} cannot be honoured outside Hadoop; {remedy}")
    encryption, encryption_key = _encryption(settings)
    places = _credential_places(settings)
    credentials = _credentials(settings, places)
    endpoint = _endpoint(settings)
    # Most stores other than AWS have no host name for each bucket, and a name with dots fits no certificate.
    path_style_default = "true" if endpoint or "." in name else "false"
    return Bucket(
        name=name,
        region=settings.get("endpoint.region") or _region(name, endpoint),
        endpoint=endpoint,
        is_path_style=settings.get("path.style.access", path_style_default).lower() == "true",
        credentials=credentials,
        is_anonymous=not credentials and (places[0] == "nowhere" or not _host_may_have_role()),
        encryption=encryption,
        encryption_key=encryption_key,
    )


def _encryption(settings: Settings) -> tuple[str | None, str | None]:
    """Each of the two settings has an older name too."""
    algorithm = settings.get("encryption.algorithm") or settings.get("server-side-encryption-algorithm")
    if algorithm and algorithm not in ENCRYPTIONS:
        raise UsageError(
            f"fs.s3a.encryption.algorithm={algorithm} cannot be honoured outside Hadoop; use {', '.join(ENCRYPTIONS)}"
        )
    return algorithm, settings.get("encryption.key") or settings.get("server-side-encryption.key")


def _endpoint(settings: Settings) -> str | None:
    endpoint = settings.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not endpoint:
        return None
    if "://" not in endpoint:
        scheme = "http" if settings.get("connection.ssl.enabled") == "false" else "https"
        endpoint = f"{scheme}://{endpoint}"
    endpoint = endpoint.rstrip("/")
    return None if endpoint == AWS_ENDPOINT else endpoint


def _region(bucket: str, endpoint: str | None) -> str:
    """The environment's region is the caller's. At AWS a bucket may lie in another, and says so to anyone who asks."""
    own_region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if endpoint and own_region:
        return own_region
    import requests

    try:
        reply = requests.head(f"{endpoint or AWS_ENDPOINT}/{bucket}", timeout=5)
    except requests.RequestException:  # A private network may reach only its own region.
        return own_region or "us-east-1"
    return reply.headers.get("x-amz-bucket-region") or own_region or "us-east-1"


def _credential_places(settings: Settings) -> list[str]:
    """Where to look for credentials, in order."""
    places = []
    for provider in re.findall(r"[^\s,]+", settings.get("aws.credentials.provider", "")):
        class_name = provider.rpartition(".")[2]
        if class_name not in PROVIDERS:
            raise UsageError(
                f"fs.s3a.aws.credentials.provider={provider} cannot be honoured outside Hadoop; "
                "use keys, an AWS profile, a web identity or the hosts' own role"
            )
        places.append(PROVIDERS[class_name])
    return places or ["settings", "environment", "host"]


def _credentials(settings: Settings, places: list[str]) -> Keys | Callable[[], Keys] | None:
    for place in places:
        if place == "settings" and "access.key" in settings and "secret.key" in settings:
            return _from_settings(settings)
        if place == "environment" and (credentials := _from_environment()):
            return credentials
        if place == "nowhere" or (place == "host" and _host_may_have_role()):
            return None
    # Spark itself copies these variables into S3A's settings.
    return _from_variables()


def _from_settings(settings: Settings) -> Keys:
    keys = Keys(settings["access.key"], settings["secret.key"], settings.get("session.token"))
    variables = _from_variables()
    if variables and variables.access_key == keys.access_key and not keys.token:
        return variables  # The same keys, with their token if they have one.
    if not keys.token and os.environ.get("AWS_SESSION_TOKEN"):
        # delta-rs would send that token with these keys, and cannot be told not to.
        raise UsageError("AWS_SESSION_TOKEN is set, but does not belong to fs.s3a.access.key; unset one of them")
    return keys


def _from_variables() -> Keys | None:
    access_key, secret_key = os.environ.get("AWS_ACCESS_KEY_ID"), os.environ.get("AWS_SECRET_ACCESS_KEY")
    if not access_key or not secret_key:
        return None
    return Keys(access_key, secret_key, os.environ.get("AWS_SESSION_TOKEN"))


def _from_environment() -> Keys | Callable[[], Keys] | None:
    """Variables, a profile or a web identity, as AWS's own tools read them."""
    if keys := _from_variables():
        return keys
    import botocore.session

    def resolve() -> Any:
        chain = botocore.session.get_session().get_component("credential_provider")
        # Each host asks for its own role, and renews it.
        chain.remove("container-role")
        chain.remove("iam-role")
        return chain.load_credentials()

    credentials = _asking_aws(resolve)
    if credentials is None:
        return None

    def current_keys() -> Keys:
        frozen = _asking_aws(credentials.get_frozen_credentials)
        keep_secret({"secret": frozen.secret_key, "token": frozen.token or ""})
        return Keys(frozen.access_key, frozen.secret_key, frozen.token)

    return current_keys


def _asking_aws(call: Callable[[], Any]) -> Any:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return call()
    except (BotoCoreError, ClientError, OSError) as error:
        raise MatchlakeError(f"the AWS profile or web identity gave no credentials: {redact(str(error))}") from error


def _host_may_have_role() -> bool:
    in_container = any(variable.startswith("AWS_CONTAINER_CREDENTIALS") for variable in os.environ)
    return in_container or os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "true"
