"""Work that waits on the network, side by side."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
AT_ONCE = 10  # As many connections as requests keeps open to a host.


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], at_once: int = AT_ONCE) -> list[Result]:
    """Like `map`. After an error it starts nothing more, and raises that of the earliest item.

    Its threads are daemons, unlike a ThreadPoolExecutor's, so Ctrl-C waits for no silent server.
    """
    numbered = list(enumerate(items))
    waiting = iter(numbered)
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}
    stopped = threading.Event()

    def worker() -> None:
        while not stopped.is_set() and (taken := next(waiting, None)):
            position, item = taken
            try:
                results[position] = work(item)
            except Exception as error:
                errors[position] = error
                stopped.set()

    threads = [threading.Thread(target=worker, daemon=True) for _ in numbered[:at_once]]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(0.2)  # On Windows, Ctrl-C does not interrupt a wait that has no end.
    finally:
        stopped.set()
    if errors:
        raise errors[min(errors)]
    return [results[position] for position, _ in numbered]
