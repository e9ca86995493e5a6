import gc
import threading
import time  # noqa: F401 (exec uses it)

import gpu
import trainer


class Model:
    """A docstring with
    def forward(self): in it."""

    def forward(self, api_key):  # noqa: ARG002
        gpu.work(0.5)


def sleep():
    threading.Event().wait()


def feed():
    gpu.work(0.5)


def recurse(depth):
    return recurse(depth - 1) if depth else gpu.work(0.3)


garbage = [[] for _ in range(500_000)]
threading.Thread(target=sleep, name="sleeper", daemon=True).start()
gpu.start()
trainer.fit(lambda: Model().forward(api_key="do not store this"))
feeder = threading.Thread(target=feed)
feeder.start()
feeder.join()
gpu.holding_gil.usleep(500_000)
gc.collect()
exec("time.sleep(0.3)")
recurse(800)
print([thread.name for thread in threading.enumerate()])
