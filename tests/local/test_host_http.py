"""The stand-in's HTTP trigger, settings and log."""

import gzip
import itertools
import json
import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.local.sample import Sample


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sample]:
    site = Sample(tmp_path_factory.mktemp("site"), "UseDevelopmentStorage=true")
    site.env = {"BOTH": "environment", "AZURE_FUNCTIONS_ENVIRONMENT": "Production"}
    values = {"both": "file", "BOTH": "file", "FILE_ONLY": "file"}
    (site.folder / "local.settings.json").write_text(json.dumps({"Values": values}))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FIXIT_TEST_HOST", raising=False)
        patch.setenv("FIXIT_DATABASE_URL", "the developer's own")
        site.run()
    yield site
    site.close()


@pytest.fixture(scope="module")
def client(site: Sample) -> Iterator[httpx.Client]:
    with httpx.Client(base_url=site.url, trust_env=False) as client:
        yield client


def first_line(site: Sample, headers: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", site.port), timeout=30) as connection:
        connection.sendall(b"POST /api/echo HTTP/1.1\r\nHost: here\r\n" + headers + b"\r\n\r\n")
        return connection.recv(1024).splitlines()[0]


def test_a_request_arrives_whole(client: httpx.Client, site: Sample) -> None:
    body = gzip.compress(b"left as it is")
    headers = [(b"X-User", "João".encode()), (b"X-Two", b"a"), (b"x-two", b"b")]
    headers.append((b"Content-Encoding", b"gzip"))
    response = client.post("/API/Echo/a%20b/c?q=1&q=%C3%A3", content=body, headers=headers)
    seen = response.json()
    assert (response.status_code, seen["function"]) == (201, "echo")
    assert seen["url"] == f"{site.url}/API/Echo/a%20b/c?q=1&q=%C3%A3"
    assert (seen["route"], seen["query"]) == ({"rest": "a b/c"}, {"q": "1,ã"})
    assert (seen["headers"]["x-user"], seen["headers"]["x-two"]) == ("João", "a,b")
    assert bytes.fromhex(seen["body"]) == body


def test_a_body_of_megabytes_arrives_whole(client: httpx.Client) -> None:
    body = bytes(range(256)) * 20_000
    assert client.post("/api/echo", content=body).json()["body"] == body.hex()


def test_a_chunked_body_is_dropped_and_its_headers_arrive(client: httpx.Client) -> None:
    seen = client.post("/api/echo", content=iter([b"one", b"two"])).json()
    assert (seen["body"], seen["headers"]["transfer-encoding"]) == ("", "chunked")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"Content-Length: 5\r\nExpect: 100-continue", b"100"),
        (b"Content-Length: 104857601", b"413"),
        (b"X-User: Jo\xe3o", b"400"),
    ],
)
def test_the_server_answers_some_requests_itself(
    site: Sample, headers: bytes, status: bytes
) -> None:
    assert first_line(site, headers).split()[1] == status


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "/echo"), ("PUT", "/api/echo"), ("GET", "/api/administrators"), ("GET", "/")],
)
def test_no_route_is_404(client: httpx.Client, method: str, path: str) -> None:
    assert client.request(method, path).status_code == 404


def test_a_malformed_host_or_a_nul_in_the_path_is_400(client: httpx.Client) -> None:
    assert client.get("/api/echo", headers={"Host": "a:b"}).status_code == 400
    assert client.get("/api/echo/%00").status_code == 400


def test_a_catch_all_gets_the_root_but_not_the_hosts_own_paths(sample: Sample) -> None:
    source = sample.folder / "function_app.py"
    source.write_text(source.read_text().replace("echo/{*rest}", "/{*rest}"))
    sample.env["AzureFunctionsJobHost__extensions__http__routePrefix"] = ""
    sample.run()
    paths = ("/", "/x/admin", "/admin/host", "/Runtime")
    statuses = [httpx.get(sample.url + path, trust_env=False).status_code for path in paths]
    assert statuses == [201, 201, 404, 404]


def test_head_has_no_body_and_cookies_stay_apart(client: httpx.Client) -> None:
    response = client.head("/api/echo", params={"cookies": "a=1 b=2"})
    assert (response.status_code, response.content) == (201, b"")
    assert response.headers.get_list("set-cookie") == ["a=1", "b=2"]


@pytest.mark.parametrize("path", ["/setting/UNSET", "/echo?header=%C3%A3", "/echo?header=a%0Ab"])
def test_an_exception_or_a_bad_header_is_an_empty_500(client: httpx.Client, path: str) -> None:
    response = client.get(f"/api{path}")
    assert (response.status_code, response.content) == (500, b"")


def test_settings_come_as_from_core_tools(client: httpx.Client, site: Sample) -> None:
    expected = {
        "BOTH": "environment",
        "both": "",
        "FILE_ONLY": "file",
        "AZURE_FUNCTIONS_ENVIRONMENT": "Development",
        "FUNCTIONS_CORETOOLS_ENVIRONMENT": "true",
        "WEBSITE_HOSTNAME": f"localhost:{site.port}",
        "FIXIT_DATABASE_URL": "",
    }
    assert {name: client.get(f"/api/setting/{name}").text for name in expected} == expected


def test_a_log_record_is_one_inert_line(client: httpx.Client, site: Sample) -> None:
    client.post("/api/shout", content="João\n\x1b[2J\x9b\u202e")
    assert "INFO João\\n\\x1b[2J\\x9b\\u202e\n" in site.log()
    assert "too detailed" not in site.log()


def test_requests_past_the_limit_wait_their_turn(client: httpx.Client, site: Sample) -> None:
    with ThreadPoolExecutor(24) as pool:
        assert {answer.text for answer in pool.map(client.get, ["/api/hold"] * 24)} == {"held"}
    site.reports("leave", at_least=24)
    changes = (1 if each == "enter" else -1 for each in re.findall(r'"(enter|leave)"', site.log()))
    assert 1 < max(itertools.accumulate(changes)) <= 16


def test_it_listens_on_loopback_only(site: Sample) -> None:
    listening = [c.laddr for c in psutil.Process(site.pid).net_connections() if not c.raddr]
    assert listening == [("127.0.0.1", site.port)]
