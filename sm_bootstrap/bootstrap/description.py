"""The kind of drive, in words."""

from dataclasses import dataclass

from sm_bootstrap.bootstrap.model import Model


@dataclass(frozen=True)
class Description:
    kind: str
    sentences: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(self.sentences)


def describe(model: Model) -> Description:
    return Description("general", (f"The robot moves on {model.group}.",))
