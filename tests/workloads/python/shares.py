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


def main(seconds, count=100):
    end = time.process_time() + float(seconds)
    count = int(count)
    while time.process_time() < end:
        for _ in range(1000 // count):
            checkout(7 * count)
            browse(3 * count)


if __name__ == "__main__":
    main(*sys.argv[1:])
