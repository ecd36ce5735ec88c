"""Tenants, tokens and the guard on admin routes."""

import base64
import hashlib
import json

import pytest

from support.client import T0
from support.pprof import Profile
from support.raw import Raw, head

BLOCKS = "/basalt/v1/admin/blocks"
TOKENS = f"""
tokens:
  - {{token: a-writer, tenant: a, rights: write}}
  - {{token: a-reader, tenant: a, rights: [read]}}
  - {{token: a-admin, tenant: a, rights: [admin]}}
  - {{sha256: {hashlib.sha256(b"b-both").hexdigest()}, tenant: b, rights: [read, write]}}
  - {{token: root, tenant: "*", rights: admin}}
"""


def profile(stack, value):
    return Profile(time_ms=T0).add(stack, value)


def holding(client, token):
    return client.with_headers({"Authorization": f"Bearer {token}"})


@pytest.fixture(scope="module")
def tenants(start_module_server):
    return start_module_server("--multitenancy")


@pytest.fixture(scope="module")
def guarded(start_module_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("auth") / "auth.yml"
    path.write_text(TOKENS)
    server = start_module_server("--multitenancy", "--auth-file", path)
    holding(server.client, "a-writer").ingest("shop", profile("of_a", 1)).ok()
    holding(server.client, "b-both").ingest("bank", profile("of_b", 2)).ok()
    return server


def test_without_multitenancy_the_tenant_and_credentials_are_ignored(module_server):
    client = module_server.client
    holding(client, "anything").tenant("a|../b").ingest("shop", profile("main", 5)).ok()
    assert client.tenant("other").total() == 5


def test_tenants_see_only_their_own_data_or_a_union_they_name(tenants):
    client = tenants.client
    for tenant, value in ("a", 1), ("b", 2), ("A", 4):
        client.tenant(tenant).ingest("shop", profile(f"of_{tenant}", value)).ok()
    for _ in "in the head", "in blocks":
        assert client.tenant("a").stacks() == {"of_a": 1}
        assert client.tenant("b|a|b").stacks() == {"of_a": 1, "of_b": 2}
        assert client.tenant("c").label_values("service_name") == []
        tenants.compact()


def test_a_missing_tenant_is_unauthenticated(tenants):
    for reply in tenants.client.ingest("shop", "a 1"), tenants.client.rpc("LabelNames"):
        assert (reply.status, reply.json()["code"]) == (401, "unauthenticated")
        assert "no org id" in reply.text


@pytest.mark.parametrize("tenant", ["..", "a/b", "a b", "x" * 151, "a|b", "a|"])
def test_a_write_needs_one_valid_tenant(tenants, tenant):
    assert tenants.client.tenant(tenant).ingest("shop", "a 1").status == 400


def test_two_tenant_headers_that_differ_are_refused(tenants):
    with Raw(tenants) as raw:
        raw.send(head("POST", "/ingest?name=shop", X_Scope_OrgID="a", x_scope_orgid="b", Content_Length=3) + "a 1")
        assert raw.reply().status == 400


def test_a_token_gives_its_own_tenant_by_bearer_or_basic(guarded):
    basic = {"Authorization": "Basic " + base64.b64encode(b"anyone:b-both").decode()}
    assert holding(guarded.client, "a-reader").stacks() == {"of_a": 1}
    assert guarded.client.with_headers(basic).tenant("b").stacks() == {"of_b": 2}
    assert holding(guarded.client, "root").tenant("a|b").total() == 3


@pytest.mark.parametrize("credentials", ["", "Bearer", "Bearer a-reade", "Basic !", "Basic YS1yZWFkZXI=", "a-reader"])
def test_bad_credentials_get_a_bearer_challenge(guarded, credentials):
    reply = guarded.client.with_headers({"Authorization": credentials}).tenant("a").rpc("LabelNames")
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("tenant", ["b", "a|b"])
def test_a_token_cannot_reach_another_tenant_by_a_header(guarded, tenant):
    client = holding(guarded.client, "a-admin").tenant(tenant)
    assert [client.rpc("LabelNames").status, client.ingest("x", "a 1").status, client.get(BLOCKS).status] == [403] * 3


def test_a_token_has_only_its_rights(guarded):
    assert holding(guarded.client, "a-writer").rpc("LabelNames").status == 403
    assert holding(guarded.client, "a-reader").ingest("shop", "a 1").status == 403
    assert holding(guarded.client, "b-both").get(BLOCKS).status == 403
    assert guarded.client.get(BLOCKS).status == 401
    assert guarded.client.get("/ready").status == guarded.client.get("/metrics").status == 200


def test_a_tenants_administrator_is_confined_to_it(guarded, basalt, tmp_path):
    def admin(token, *arguments):
        return basalt("admin", *arguments, "--url", guarded.url, "--json", env={"BASALT_TOKEN": token})

    def services(token):
        return sorted(entry["service"] for entry in json.loads(admin(token, "usage").stdout)["services"])

    assert (services("a-admin"), services("root")) == (["shop"], ["bank", "shop"])
    for command in ["compact"], ["verify"], ["snapshot", tmp_path / "copy"], ["set-aside", "1"]:
        assert "every tenant" in admin("a-admin", *command).stderr
    assert admin("root", "compact").returncode == 0
    assert {block["tenant"] for block in json.loads(admin("a-admin", "blocks").stdout)["blocks"]} == {"a"}
    assert "needs a tenant" in admin("root", "delete", "{}", "--yes").stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
        {"Origin": "http://page.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "127.0.0.1.page.example", "Origin": "http://127.0.0.1.page.example"},
    ],
)
def test_without_tokens_admin_routes_answer_only_direct_callers(module_server, headers):
    module_server.client.get(BLOCKS).ok()
    assert module_server.client.get(BLOCKS, headers).status == 403
    assert module_server.client.post("/basalt/v1/admin/compact", headers=headers).status == 403
