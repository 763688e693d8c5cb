"""A program that behaves as a recorded command did, so that its caller gets a real process with real pipes.

Its arguments are a folder that holds the output, the exit code, the seconds to last, and whether input is piped.
"""

import os
import select
import shutil
import sys
import threading
import time


def _write(data: bytes, descriptor: int) -> None:
    with open(descriptor, "wb") as stream:
        stream.write(data)


def _discard_input() -> None:
    """Until its writer closes it, or falls silent."""
    while select.select([0], [], [], 1)[0] and os.read(0, 1 << 16):
        pass


if __name__ == "__main__":
    folder, code, seconds, has_input = sys.argv[1:]
    threads = [threading.Thread(target=_discard_input)] if has_input else []
    for number in (1, 2):
        with open(os.path.join(folder, str(number)), "rb") as file:
            threads.append(threading.Thread(target=_write, args=(file.read(), number)))
    shutil.rmtree(folder)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    time.sleep(float(seconds))
    if int(code) < 0:
        os.kill(os.getpid(), -int(code))
    os._exit(int(code))
