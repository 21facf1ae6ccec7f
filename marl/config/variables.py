"""Which texts of a config came from environment variables, and reading them again later."""

import os
import re
from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from marl import references
from marl.errors import UserError, notice
from marl.references import Secret

# Where text is handed to a plugin or a server. The other keys hold marl's own choices and folders.
MAY_BE_SECRET = re.compile(
    r"(env\.(kwargs|wrappers|preprocessing)|algorithm|model|players|teacher|callbacks|loggers"
    r"|evaluation\.(against|tasks)|extra)(\..+)?"
)
NAMES_CODE = re.compile(r"(algorithm(\.groups\..+)?|model)\.name")
# These change what is learned, or what a score means.
DECISIVE = ("env", "algorithm", "model", "players", "teacher", "evaluation")
# A word that passes through any interpolation unchanged, and holds a variable's name.
STAND_IN = re.compile(r"marlvariable([0-9a-f]+)x")
USE = re.compile(r"\$\{\s*oc\.env\s*:")


def _stand_in(name: str, *default: Any) -> Any:
    if str(name) in os.environ or not default:
        return f"marlvariable{str(name).encode().hex()}x"
    return None if default[0] is None else str(default[0])


def _reference(stand_in: re.Match[str]) -> str:
    return references.to_variable(bytes.fromhex(stand_in[1]).decode())


OmegaConf.register_new_resolver("marl.stand_in", _stand_in, replace=True)


def marked(data: dict[str, Any], config: DictConfig, sections: tuple[str, ...]) -> dict[str, Any]:
    """`data`, which is `config` resolved, with each text that used a variable as a `Secret`.

    The config is resolved once more with a stand-in for each variable, which shows where it went.
    Top-level keys that are not among `sections` are the user's own.
    """
    # It may be one section of a program's own config, and refer to the others.
    whole = OmegaConf.to_container(config._get_root())
    if not USE.search(str(whole)):
        return data
    root = OmegaConf.create(
        references.each_text(whole, lambda text: USE.sub("${marl.stand_in:", text))
    )
    traced = OmegaConf.select(root, config._get_full_key(""))
    written: Any = OmegaConf.to_container(config)

    def mark(value: Any, parent: Any, name: Any, text: Any, key: str) -> Any:
        try:
            trace = parent[name]
        except (OmegaConfBaseException, LookupError, TypeError):
            trace = None
        if isinstance(value, dict | list):
            inner = text if type(text) is type(value) else None
            items = {
                at: mark(item, trace, at, inner and inner[at], f"{key}.{at}")
                for at, item in (value.items() if isinstance(value, dict) else enumerate(value))
            }
            return items if isinstance(value, dict) else list(items.values())
        if not isinstance(value, str) or trace == value:
            return value
        if not MAY_BE_SECRET.fullmatch(key) or NAMES_CODE.fullmatch(key):
            return value
        if isinstance(trace, str) and STAND_IN.search(trace):
            return Secret(value, STAND_IN.sub(_reference, trace))
        # A resolver of the user's has worked on it, and will have to again.
        return Secret(value, text) if isinstance(text, str) and USE.search(text) else value

    return {
        name: mark(value, traced, name, written[name], name if name in sections else "extra")
        for name, value in data.items()
    }


def is_reference(text: str) -> bool:
    return bool(USE.search(text)) and not isinstance(text, Secret)


def read(value: Any, key: str) -> Any:
    """Stored data with its references read again. It must have passed the rule of trust."""

    def resolve(text: str) -> str:
        if not is_reference(text):
            return text
        for name in references.REFERENCE.findall(text):
            if name not in os.environ:
                raise UserError(
                    f"{key} needs the environment variable {name}, whose value is never stored. "
                    f"Set it, as in: export {name}=VALUE"
                )
        try:
            return Secret(str(OmegaConf.create({"text": text}).text), text)
        except OmegaConfBaseException as error:
            raise UserError(f"{key} cannot be read again: {str(error).splitlines()[0]}") from None

    return references.each_text(value, resolve)


def read_game(env: Mapping[str, Any]) -> dict[str, Any]:
    """The `env` section with its references read again."""
    secret = (name for name in env if MAY_BE_SECRET.fullmatch(f"env.{name}"))
    return {**env, **{name: read(env[name], f"env.{name}") for name in secret}}


def read_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """What a run uses when it goes on. The players that it named are in its checkpoint."""
    found = {**config, "env": read_game(config["env"])}
    for section in {"algorithm", "model", "callbacks", "loggers"} & set(config):
        found[section] = read(config[section], section)
    if tasks := config.get("evaluation", {}).get("tasks"):
        found["evaluation"] = config["evaluation"] | {"tasks": read(tasks, "evaluation.tasks")}
    try:
        found["extra"] = read(config.get("extra", {}), "extra")
    except UserError as error:
        notice(f"{str(error).partition('. ')[0]}. marl does not use it, so the run goes on.")
    return found


def decisive(config: Mapping[str, Any]) -> list[str]:
    """The variables on which a config's results depend."""
    texts = references.each_text([config.get(name) for name in DECISIVE], references.stored)
    return sorted(set(references.REFERENCE.findall(str(texts))))
