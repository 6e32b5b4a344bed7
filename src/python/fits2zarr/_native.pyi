from collections.abc import Callable

VERSION: str

def program(arguments: list[str]) -> int: ...
def options(command: str) -> list[tuple[str, bool, str]]: ...
def run(
    arguments: list[str],
    off: list[str],
    observe: Callable[[list[tuple[int, str]], int, int], None],
) -> tuple[str, str, str | None]: ...
def normalize_chunks(
    extents: list[tuple[str, str]],
    dimensions: list[tuple[str, int]],
    item_sizes: list[int],
    split_vars: bool,
    previous: dict[str, int],
) -> list[int]: ...
