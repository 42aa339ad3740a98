class Cart:
    def total(self, count):
        value = 0
        for price in range(count):
            value += price * 3 % 7
        return value


def discount(count):
    value = 0
    for price in range(count):
        value += price * 3 % 7
    return value
