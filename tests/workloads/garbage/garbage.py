"""garbage.py collecting: collects a large heap all the time.
garbage.py blocked: works in the interpreter's C code, while another thread waits in a finalizer.
"""

import gc
import sys
import threading


class Stubborn:
    def __del__(self):
        finalizing.set()
        threading.Event().wait()


def collect_a_cycle():
    cycle = Stubborn()
    cycle.itself = cycle
    del cycle
    gc.collect()


def serve(collects):
    while True:
        for i in range(3000):
            kept[i] = [sum(range(30))]
        if collects:
            gc.collect()


kept = [[i] for i in range(300000)]
finalizing = threading.Event()
if sys.argv[1] == "blocked":
    threading.Thread(target=collect_a_cycle, daemon=True).start()
    finalizing.wait()
print("ready", flush=True)
serve(sys.argv[1] == "collecting")
