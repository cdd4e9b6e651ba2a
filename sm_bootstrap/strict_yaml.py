"""Loading YAML that may be anything, so that no value is dropped and every error is one line."""

import re
from pathlib import Path
from typing import Any

import yaml

from sm_bootstrap.errors import InputError

_LARGEST = 16 << 20


class Strict(yaml.SafeLoader):
    """Refuses a repeated key, which would silently drop a value, and aliases that nest."""

    aliased = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, outer = self.peek_event(), self.aliased
        if isinstance(event, yaml.AliasEvent):
            self.aliased = True
            return super().compose_node(parent, index)
        self.aliased = False
        node = super().compose_node(parent, index)
        # Such a node can contain itself, or double in size with every line.
        if self.aliased and event.anchor:
            raise InputError(f"line {node.start_mark.line + 1} has an anchor around an alias")
        self.aliased |= outer
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, loader: type[Strict] = Strict) -> Any:
    try:
        return yaml.load(text, loader)
    except Exception as error:  # A wrong tag makes PyYAML raise errors of any kind.
        cause = re.sub(r'in "<\w+ string>",', "at", " ".join(str(error).split()))
        raise InputError(f"not valid YAML: {cause}") from error


def load_yaml(path: str | Path, loader: type[Strict] = Strict) -> Any:
    """What a file holds. Errors start with its name."""
    try:
        with Path(path).open("rb") as stream:
            text = stream.read(_LARGEST + 1)
        if len(text) > _LARGEST:
            raise InputError(f"a YAML file may have at most {_LARGEST >> 20} MB")
        return parse_yaml(text, loader)
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
