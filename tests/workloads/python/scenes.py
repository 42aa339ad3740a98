"""scenes.py SECONDS NAME...: runs each of these functions for that long."""

import os
import sys
import threading
import time

from shop.cart import Cart, discount


def repeat(seconds, function, *arguments):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function(*arguments)


def threads(seconds):
    """Each has its own function. The idle ones are newer, so they come first in the list."""
    start, done = threading.Event(), threading.Event()

    def first():
        start.wait()
        repeat(seconds / 2, Cart().total, 1000)

    def second():
        start.wait()
        repeat(seconds / 2, discount, 1000)

    busy = [threading.Thread(target=target) for target in (first, second)]
    for thread in busy + [threading.Thread(target=done.wait) for _ in range(200)]:
        thread.start()
    start.set()
    for thread in busy:
        thread.join()
    done.set()


def forks(seconds):
    """Short-lived workers, each forked by a thread."""

    def worker():
        if not os.fork():
            repeat(seconds / 8, discount, 1000)
            os._exit(0)
        os.wait()

    for _ in range(8):
        thread = threading.Thread(target=worker)
        thread.start()
        thread.join()


def churn(seconds):
    """Each function is freed before the next is compiled. Its name and its caller's agree."""
    source = "def inner_{0}():\n for _ in range(40000): pass\ndef outer_{0}(): inner_{0}()"
    numbers = iter(range(10**5, 10**6))

    def compile_and_run():
        number, names = next(numbers), {}
        exec(compile(source.format(number), f"<text {number}>", "exec"), names)
        names[f"outer_{number}"]()
        names.clear()

    repeat(seconds, compile_and_run)


def callback(seconds):
    import ctypes

    def compare(first, second):
        return discount(300) * 0

    def sort():
        libc.qsort(numbers, len(numbers), ctypes.sizeof(ctypes.c_int), pointer)

    libc, numbers = ctypes.CDLL(None), (ctypes.c_int * 50)()
    pointer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    repeat(seconds, sort)


def generators(seconds):
    def produce():
        for _ in range(100):
            yield discount(30)

    def relay():
        yield from produce()

    def consume():
        return sum(relay())

    repeat(seconds, consume)


def coroutines(seconds):
    import asyncio

    async def query():
        await asyncio.sleep(0)
        discount(3000)

    async def handle():
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            await query()

    asyncio.run(handle())


def methods(seconds):
    """Each kind calls the next."""

    class Base:
        def inherited(self):
            return self.computed

    class Order(Base):
        def inherited(self):
            return super().inherited()

        @property
        def computed(self):
            return self.made()

        @classmethod
        def made(cls):
            return cls().captured()

        def captured(self):
            return discount(1000), lambda: self

    repeat(seconds, Order().inherited)


def recursion(seconds):
    def descend(depth):
        return descend(depth - 1) if depth > 1 else repeat(seconds, discount, 1000)

    sys.setrecursionlimit(2000)
    descend(1000)


def alphabets(seconds):
    """Their names take one, two and four bytes a character."""
    for name in "größe", "合計", "𠮷":
        names = {"discount": discount}
        exec(f"def {name}(): discount(1000)", names)
        repeat(seconds / 3, names[name])


def subinterpreter(seconds):
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = __import__(module)
    source = f"""if True:
        import sys, time
        sys.path.insert(0, {sys.path[0]!r})
        from shop.cart import discount
        def inside(end):
            while time.thread_time() < end:
                discount(1000)
        inside(time.thread_time() + {seconds})"""
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, source)
    interpreters.destroy(interpreter)


def alternating(seconds):
    """Two chains of a microsecond or so, through each way in which a frame is entered."""

    class Left:
        def __init__(self):
            left_leaf()

    class Right:
        def __init__(self):
            right_leaf()

    def left_leaf():
        return 1

    def right_leaf():
        return 2

    def left_items():
        yield left_leaf()

    def right_items():
        yield right_leaf()

    def left_key(_):
        return Left() and sum(left_items())

    def right_key(_):
        return Right() and sum(right_items())

    def left():
        return max((1, 2), key=left_key), [*left_items()]

    def right():
        return max((1, 2), key=right_key), [*right_items()]

    def both():
        for _ in range(100):
            left()
            right()

    repeat(seconds, both)


def naps(seconds):
    """The two waits have the same native stack."""

    def nap_long():
        time.sleep(seconds * 0.07)

    def nap_short():
        time.sleep(seconds * 0.03)

    for _ in range(10):
        nap_long()
        nap_short()


def blocked(_):
    """Until its input ends."""

    def await_event():
        done.wait()

    def await_input():
        print("ready", flush=True)
        sys.stdin.read()

    done = threading.Event()
    threading.Thread(target=await_event).start()
    await_input()
    done.set()


if __name__ == "__main__":
    for scene in sys.argv[2:]:
        globals()[scene](float(sys.argv[1]))
