"""shares.py SECONDS [COUNT]: 70% in checkout > Cart.total, and 30% in browse > discount.

With a small COUNT the two chains alternate every few microseconds.
"""

import sys
import time

from shop.cart import Cart, discount


def checkout(count):
    return Cart().total(count)


def browse(count):
    return discount(count)


CALLS = (checkout, checkout, browse) * 3 + (checkout,)


def main(seconds, count=200):
    end = time.process_time() + float(seconds)
    count = int(count)
    while time.process_time() < end:
        for _ in range(2000 // count):
            # Equal calls, since larger numbers cost more.
            for function in CALLS:
                function(count)


if __name__ == "__main__":
    main(*sys.argv[1:])
