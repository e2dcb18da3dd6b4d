import os
import pickle
from urllib.parse import unquote

import pytest
from aws_server import Aws

from matchlake.lake.errors import MatchlakeError, UsageError, redact
from matchlake.lake.location import Location
from matchlake.lake.stores import s3_settings, schemes
from matchlake.lake.stores.s3 import Keys

PREFIX = "spark.hadoop.fs.s3a.bucket.b."


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """A server on loopback as the only AWS there is, and no credentials."""
    server = Aws()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setattr(s3_settings, "AWS_ENDPOINT", server.url + "/aws")
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def hadoop(monkeypatch):
    settings = {}
    for module in (s3_settings, schemes):
        monkeypatch.setattr(module, "hadoop_settings", lambda: settings)
    return settings


def on_an_executor(location):
    return pickle.loads(pickle.dumps(location))


def test_keys_in_the_drivers_environment_reach_executors_spark_and_delta_rs(aws, hadoop, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "driver-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "driver-secret")
    location = Location.of("s3://b/lake")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    store = on_an_executor(location).store
    assert store.keys() == Keys("driver-key", "driver-secret")
    assert store.storage_options()["AWS_ACCESS_KEY_ID"] == store.spark_settings()[PREFIX + "access.key"] == "driver-key"
    assert (location.spark_uri, str(location)) == ("s3a://b/lake", "s3://b/lake")
    assert "driver-secret" not in repr(store) + repr(store.keys())


def test_a_buckets_own_settings_win_over_the_general_ones_and_the_environment(aws, hadoop, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "driver-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "driver-secret")
    hadoop |= {"fs.s3a.access.key": "general", "fs.s3a.secret.key": "s", "fs.s3a.bucket.b.access.key": "own"}
    hadoop |= {
        "fs.s3a.endpoint": "127.0.0.1:9",
        "fs.s3a.connection.ssl.enabled": "false",
        "fs.s3a.endpoint.region": "r",
    }
    stores = [Location.of(f"s3a://{name}/lake").store for name in "bc"]
    assert [store.keys().access_key for store in stores] == ["own", "general"]
    assert (stores[0].endpoint, stores[0].region, aws.requests) == ("http://127.0.0.1:9", "r", [])


def test_a_session_token_is_never_sent_with_other_keys(aws, hadoop, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-other-keys")
    hadoop |= {"fs.s3a.access.key": "key", "fs.s3a.secret.key": "secret"}
    with pytest.raises(UsageError, match="AWS_SESSION_TOKEN"):
        Location.of("s3a://b/lake")


def test_at_aws_the_buckets_region_is_looked_up_whatever_the_callers_is(aws, hadoop, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    store = Location.of("s3://b/lake").store
    assert [request[:2] for request in aws.requests] == [("HEAD", "/aws/b")]
    assert store.storage_options()["AWS_REGION"] == store.spark_settings()[PREFIX + "endpoint.region"] == "eu-north-1"


def test_a_profile_is_read_on_the_driver(aws, hadoop, monkeypatch, tmp_path):
    (tmp_path / "credentials").write_text("[work]\naws_access_key_id = work-key\naws_secret_access_key = work-secret\n")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert on_an_executor(Location.of("s3://b/lake")).store.keys() == Keys("work-key", "work-secret")
    assert redact("the work-secret") == "the ***"
    monkeypatch.setenv("AWS_PROFILE", "nope")
    with pytest.raises(MatchlakeError, match=r"profile \(nope\) could not be found"):
        Location.of("s3://b/lake")


def test_a_web_identity_is_exchanged_for_the_roles_keys(aws, hadoop, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("the-identity")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/lake")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    hadoop["fs.s3a.aws.credentials.provider"] = "com.amazonaws.auth.WebIdentityTokenCredentialsProvider"
    store = on_an_executor(Location.of("s3://b/lake")).store
    assert store.keys() == aws.role_keys
    assert store.spark_settings()[PREFIX + "aws.credentials.provider"].endswith("TemporaryAWSCredentialsProvider")
    assert b"WebIdentityToken=the-identity" in aws.requests[0][3]


@pytest.mark.parametrize(
    "names",
    [("encryption.algorithm", "encryption.key"), ("server-side-encryption-algorithm", "server-side-encryption.key")],
)
def test_what_python_writes_is_encrypted_as_s3a_is_told(aws, hadoop, names):
    hadoop |= {"fs.s3a.access.key": "key", "fs.s3a.secret.key": "secret"}
    hadoop |= {f"fs.s3a.{names[0]}": "SSE-KMS", f"fs.s3a.{names[1]}": "the-kms-key"}
    on_an_executor(Location.of("s3a://b/lake/a [1] %2E é.txt")).write(b"rows" * 10**6)
    (_, path, headers, _), (*_, content), _ = aws.requests[-3:]
    assert (unquote(path.partition("?")[0]), content) == ("/b/lake/a [1] %2E é.txt", b"rows" * 10**6)
    assert headers["x-amz-server-side-encryption"] == "aws:kms"
    assert headers["x-amz-server-side-encryption-aws-kms-key-id"] == "the-kms-key"


@pytest.mark.parametrize(
    ("uri", "name", "value"),
    [
        ("s3a://b/lake", "fs.s3a.encryption.algorithm", "SSE-C"),
        ("s3a://b/lake", "fs.s3a.encryption.algorithm", "CSE-KMS"),
        ("s3a://b/lake", "fs.s3a.aws.credentials.provider", "com.example.OwnProvider"),
        ("s3a://b/lake", "fs.s3a.assumed.role.arn", "arn:aws:iam::123456789012:role/lake"),
        ("s3a://b/lake", "fs.s3a.proxy.host", "127.0.0.1"),
        ("abfss://c@a/lake", "fs.azure.account.key.a", "key"),
    ],
)
def test_a_setting_that_only_hadoop_could_follow_is_refused_by_name(aws, hadoop, uri, name, value):
    hadoop[name] = value
    with pytest.raises(UsageError, match=name):
        Location.of(uri)
    assert aws.requests == []


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("dbfs:/x", "dbfs: is not supported"),
        ("wasbs://c/x", "wasbs: is not supported"),
        ("hdfs:/x", "write hdfs://NAME/x"),
        ("file://host/x", "names another host"),
        ("S3:/bucket/x", "names no bucket"),
    ],
)
def test_a_uri_is_never_taken_for_a_local_folder(uri, message):
    with pytest.raises(UsageError, match=message):
        Location.of(uri)


def test_a_path_with_a_colon_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = ("12:30.json", "run:1/a", f"file:{tmp_path}/a", f"file://{tmp_path}/a", f"file://localhost{tmp_path}/a")
    assert [Location.of(path).path for path in given] == [f"{tmp_path}/{name}" for name in (*given[:2], "a", "a", "a")]
