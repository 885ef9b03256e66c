"""Generated invoices and screenshots, each kind on one template."""

from PIL import Image, ImageDraw


def draw_invoice(total):
    draw = ImageDraw.Draw(page := Image.new("RGB", (1240, 1754), "white"))
    draw.text((100, 80), "Example Supplies", "black", font_size=64)
    rows = {"Paper": "12.40", "Toner": "88.15", "Delivery": "9.90", "Tax": "24.75", "Total": total}
    for index, (item, amount) in enumerate(rows.items()):
        top = 400 + 70 * index
        draw.rectangle((100, top, 1140, top + 70), outline="black", width=2)
        draw.text((120, top + 20), item, "black", font_size=30)
        draw.text((1000, top + 20), amount, "black", font_size=30)
    terms = "Pay within 14 days of the invoice date.\nGoods remain our property until paid for."
    draw.text((100, 1400), terms, "black", font_size=30)
    return page


def draw_payment(amount, is_dark=False):
    background, foreground = ("black", "white") if is_dark else ("white", "black")
    draw = ImageDraw.Draw(screen := Image.new("RGB", (720, 1440), background))
    draw.rectangle((0, 0, 720, 180), "royalblue")
    draw.text((200, 100), "Example Bank", "white", font_size=48)
    draw.text((180, 400), "Payment sent", foreground, font_size=56)
    draw.text((280, 520), amount, foreground, font_size=64)
    details = "Method: debit card\nStatus: completed\nReference: 88213\nFee: none"
    draw.text((60, 760), details, foreground, font_size=40, spacing=40)
    return screen


def simulate_scan(page, degrees):
    return page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")
