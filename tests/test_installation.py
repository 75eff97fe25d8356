import os
import subprocess
import sys
from pathlib import Path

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
