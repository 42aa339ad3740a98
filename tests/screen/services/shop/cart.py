import json
from dataclasses import dataclass

OFFERS = [(f"sku-{number}", number % 30) for number in range(0, 1200, 3)]


@dataclass
class Item:
    sku: str
    price: int
    count: int


def tax_on(price):
    return round(price * 0.19)


class Cart:
    def __init__(self, items):
        self.items = items
        self.audit = []

    def total(self):
        total = 0
        for item in self.items:
            discount = 0
            for sku, percent in OFFERS:
                if sku == item.sku:
                    discount = max(discount, percent)
            price = item.price * item.count * (100 - discount) // 100
            self.audit.append(json.dumps({"sku": item.sku, "price": price}))
            total += price + tax_on(price)
        return total
