import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from gemini_server import GeminiServer, call, text

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_sample_chat_works_outside_the_checkout(environment, source, tmp_path):
    def pip(*arguments):
        subprocess.run([environment / "pip", "--quiet", *arguments], check=True, cwd=tmp_path)

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        pip("wheel", "--no-deps", ROOT)
        (target,) = tmp_path.glob("*.whl")
    pip("uninstall", "--yes", "threadframe")
    pip("install", "-c", ROOT / "constraints.txt", target)
    with GeminiServer(
        call(code="inventory.set_index('product_id').stock['P0003']"), text("3개 남았습니다.")
    ) as server:
        chat = subprocess.run(
            [environment / "threadframe", "chat", "--sample"],
            input="P0003 몇 개 남았어?\n",
            env=os.environ | server.environment,
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
    assert chat.returncode == 0, chat.stderr
    assert "3개 남았습니다." in chat.stdout
    assert "kept as result_1:\\n3" in server.requests[1].text.replace("\n", "\\n")


def test_the_page_is_served_from_the_wheel(environment, tmp_path):
    pip = [environment / "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", ROOT], check=True, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "uninstall", "--yes", "threadframe"], check=True)
    subprocess.run([*pip, "install", "-c", ROOT / "constraints.txt", f"{wheel}[web]"], check=True)
    command = [environment / "threadframe", "web", "--sample", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            client = httpx.Client(base_url=link.partition("?")[0], trust_env=False, timeout=300)
            client.headers["Authorization"] = f"Bearer {link.partition('?token=')[2]}"
            assert "app.js" in client.get(link).text
            for file in (ROOT / "src/threadframe/_frontends/web/static").iterdir():
                assert client.get(file.name).content == file.read_bytes()
            assert "inventory" in client.get("api/data?thread=t").text
            assert client.get("api/pulse?thread=t").json()["model"]["name"] is None
        finally:
            server.terminate()
