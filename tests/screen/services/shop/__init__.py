"""A Flask service for the screenshots, with a handler that is slow for a reason."""

from flask import Flask, jsonify

from shop.cart import Cart, Item

app = Flask(__name__)


@app.get("/")
def checkout():
    cart = Cart([Item(f"sku-{number}", 100 + number, number % 4 + 1) for number in range(60)])
    return jsonify(total=cart.total(), items=[vars(item) for item in cart.items])
