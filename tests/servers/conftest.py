"""Real model servers on loopback. `scripts/test-servers` installs them and converts their model."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import pytest

CONTEXT = 1024

# SmolLM2's own template has no tools. These add them, briefly, in the form that many models use.
JINJA_TEMPLATE = """\
{% if tools %}<|im_start|>system
Tools:{% for tool in tools %} {{ tool.function.name }}{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{% if message.role == "tool" %}user
<tool_response>
{{ message.content }}
</tool_response>{% else %}{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
OLLAMA_TEMPLATE = """\
{{ if .Tools }}<|im_start|>system
Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ if eq .Role "tool" }}user
<tool_response>
{{ .Content }}
</tool_response>{{ else }}{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Server:
    """A server's process, which can be killed and started again at the same address."""

    command: list
    port: int
    folder: Path
    health_path: str
    variables: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    """Its model, as an experiment file names it."""
    process: subprocess.Popen | None = None

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        """None of the user's own keys, proxies, models or settings."""
        return {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "OMP_NUM_THREADS": "1",
        } | self.variables

    def start(self):
        if self.process:
            return self
        log = self.folder / "server.log"
        with log.open("ab") as out:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=out, stderr=out
            )
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(self.origin + self.health_path, trust_env=False).is_success:
                    return self
            time.sleep(0.5)
        self.kill()
        pytest.fail(f"The server did not start:\n{log.read_text()[-2000:]}")

    def kill(self):
        """Kill it with its children, since Ollama runs a model in a process of its own."""
        if self.process:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(self.process.pid)
                for process in (parent, *parent.children(recursive=True)):
                    process.kill()
            self.process.wait()
            self.process = None


def installed(name):
    folder = os.environ.get("SYNTHONY_TEST_SERVERS")
    if not folder:
        pytest.skip("needs a real llama-server and Ollama: run scripts/test-servers")
    if not (path := Path(folder, name)).exists():
        pytest.skip(f"needs {path}: run scripts/test-servers")
    return path


def llama_server(folder, *, has_tools):
    port = free_port()
    command = [
        *(
            installed("llama.cpp/bin/llama-server"),
            "--model",
            installed("SmolLM2-135M-Instruct.gguf"),
        ),
        *f"--offline --no-webui --jinja --cache-ram 0 --host 127.0.0.1 --port {port}".split(),
        *f"--parallel 1 --threads 1 --ctx-size {CONTEXT} --device none --no-warmup".split(),
    ]
    if has_tools:
        template = folder / "template.jinja"
        template.write_text(JINJA_TEMPLATE)
        command += ["--chat-template-file", template]
    server = Server(command, port, folder, "/health")
    server.settings = {"name": "openai/smollm2", "api_base": f"{server.origin}/v1"}
    return server


def ollama(folder, *, has_tools):
    program, model = installed("ollama/bin/ollama"), installed("SmolLM2-135M-Instruct.gguf")
    port = free_port()
    variables = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        # Every prompt passes this default, so it is read whole only if we ask for more.
        "OLLAMA_CONTEXT_LENGTH": "64",
    }
    server = Server([program, "serve"], port, folder, "/api/version", variables)
    server.settings = {"name": "ollama/smollm2", "api_base": server.origin}
    lines = [f'FROM "{model}"', "PARAMETER num_thread 1"]
    lines += [f'TEMPLATE """{OLLAMA_TEMPLATE}"""'] if has_tools else []
    (folder / "Modelfile").write_text("\n".join(lines))
    try:
        environment = server.start().environment
        subprocess.run([program, "create", "smollm2"], cwd=folder, env=environment, check=True)
    except BaseException:
        server.kill()
        raise
    return server


@pytest.fixture(scope="module", params=[llama_server, ollama])
def serve(request, tmp_path_factory):
    """Gives a running server with one slot, whose model's template has tools or lacks them."""
    servers = {}

    def running(*, has_tools=False):
        if has_tools not in servers:
            folder = tmp_path_factory.mktemp(request.param.__name__)
            servers[has_tools] = request.param(folder, has_tools=has_tools)
        return servers[has_tools].start()

    yield running
    for server in servers.values():
        server.kill()
