"""How to point each agent at a URL and run it once, offline, with nothing of the user's own set-up."""

from __future__ import annotations

import json
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scripted import Json


@dataclass
class Job:
    packages: Path
    home: Path
    url: str
    model: str
    prompt: str
    # How long the agent waits for a sign of life.
    idle_ms: int

    def write(self, name: str, text: str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


Launch = tuple[list[str], dict[str, str]]


def pi(job: Job) -> Launch:
    provider = {"baseUrl": f"{job.url}/v1", "api": "openai-completions", "apiKey": "unused"}
    job.write(".pi/agent/models.json", json.dumps({"providers": {"jig": provider | {"models": [{"id": job.model}]}}}))
    job.write(".pi/agent/settings.json", json.dumps({"retry": {"provider": {"timeoutMs": job.idle_ms}}}))
    # pi has no setting for the temperature, and a real model should answer the same way each time.
    hook = 'pi.on("before_provider_request", (event) => ({ ...event.payload, temperature: 0 }))'
    job.write(".pi/agent/extensions/greedy.ts", f"export default (pi) => {{ {hook}; }};")
    command = [str(job.packages / ".bin/pi"), "--provider", "jig", "--model", job.model, "--no-session"]
    return [*command, "-p", job.prompt], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def opencode(job: Job) -> Launch:
    options = {"baseURL": f"{job.url}/v1", "headerTimeout": job.idle_ms, "chunkTimeout": job.idle_ms}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {job.model: {}}}
    env = {f"OPENCODE_DISABLE_{x}": "1" for x in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")}
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": {"jig": provider}, "share": "disabled"})
    env |= {"OPENCODE_PURE": "1", "npm_config_offline": "true"}
    # Without its install script, the package's own launcher is only a placeholder.
    package = "opencode-linux-arm64" if platform.machine() == "aarch64" else "opencode-linux-x64"
    return [str(job.packages / package / "bin/opencode"), "run", "-m", f"jig/{job.model}", job.prompt], env


def qwen(job: Job) -> Launch:
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "openai"}},
    }
    job.write(".qwen/settings.json", json.dumps(settings))
    env = {"OPENAI_BASE_URL": f"{job.url}/v1", "OPENAI_API_KEY": "unused", "OPENAI_MODEL": job.model}
    return [str(job.packages / ".bin/qwen"), "-p", job.prompt], env | {"QWEN_CODE_API_TIMEOUT_MS": str(job.idle_ms)}


def codex(job: Job) -> Launch:
    settings = {
        "model_provider": "jig",
        "model_providers.jig.name": "tooljig",
        "model_providers.jig.base_url": f"{job.url}/v1",
        "model_providers.jig.stream_idle_timeout_ms": job.idle_ms,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "features.plugins": False,
        "features.apps": False,
    }
    job.write(".codex/config.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    command = [str(job.packages / ".bin/codex"), "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"]
    return [*command, "-m", job.model, job.prompt], {}


@dataclass
class Agent:
    launch: Callable[[Job], Launch]
    # The tool with which it reads a file, and the arguments for a given file. One of them is a number.
    tool: str
    arguments: Callable[[Path], Json]


AGENTS = {
    "pi": Agent(pi, "read", lambda file: {"path": str(file), "limit": 5}),
    "opencode": Agent(opencode, "read", lambda file: {"filePath": str(file), "limit": 5}),
    "qwen": Agent(qwen, "read_file", lambda file: {"file_path": str(file), "limit": 5}),
    "codex": Agent(codex, "exec_command", lambda file: {"cmd": f"cat {file.name}", "yield_time_ms": 5000}),
}
