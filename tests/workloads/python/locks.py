"""locks.py MODE: threads that queue for the GIL (gil), for a Lock (lock), or for neither."""

import concurrent.futures
import queue
import sys
import threading
import time

LEDGER = threading.Lock()


def add_up():
    total = 0
    while True:
        total = (total + 1) % 1000


def post_entries():
    while True:
        with LEDGER:
            time.sleep(0.005)
        time.sleep(0.0002)


def consume(orders):
    while True:
        orders.get()


def start(target, count, *arguments):
    for _ in range(count):
        threading.Thread(target=target, args=arguments, daemon=True).start()


def serve():
    queues = queue.Queue(), queue.SimpleQueue()
    pool = concurrent.futures.ThreadPoolExecutor(4)
    list(pool.map(time.sleep, [0.01] * 4))
    for orders in queues:
        start(consume, 3, orders)
    start(threading.Event().wait, 2)
    while True:
        time.sleep(0.01)
        for orders in queues:
            orders.put(None)


if sys.argv[1] == "healthy":
    serve()
start(add_up if sys.argv[1] == "gil" else post_entries, 4)
threading.Event().wait()
