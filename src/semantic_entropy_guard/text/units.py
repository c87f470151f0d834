"""Units of measure: each spelling's dimension, and its size in that dimension's base unit."""

from decimal import Decimal

Unit = tuple[str, Decimal]
MONEY = ("dollars", "euros", "pounds", "yen")

_PREFIXES = {
    "": ("", "1"),
    "n": ("nano", "1e-9"),
    "μ": ("micro", "1e-6"),
    "m": ("milli", "1e-3"),
    "c": ("centi", "1e-2"),
    "k": ("kilo", "1e3"),
    "M": ("mega", "1e6"),
    "G": ("giga", "1e9"),
    "T": ("tera", "1e12"),
}
# The dimension, its symbols and its names.
_METRIC = (
    ("length", "m", "metre meter"),
    ("mass", "g", "gram"),
    ("volume", "l L", "litre liter"),
    ("time", "s", "second"),
    ("power", "W", "watt"),
    ("energy", "Wh", ""),
    ("voltage", "V", "volt"),
    ("current", "A", "amp ampere"),
    ("frequency", "Hz", "hertz"),
    ("pressure", "Pa", "pascal"),
    ("bytes", "B", "byte"),
    ("bits", "b bit", "bit"),
    ("bit rate", "bps", ""),
    ("byte rate", "Bps", ""),
)
# The dimension, the size and the names, whose case doesn't matter.
_NAMED = (
    ("time", "1", "sec"),
    ("time", "60", "min minute"),
    ("time", "3600", "h hr hour"),
    ("time", "86400", "day"),
    ("time", "604800", "week"),
    ("months", "1", "month"),
    ("months", "12", "yr year"),
    ("mass", "1e-6", "mcg ug"),
    ("mass", "1e3", "kg kilo"),
    ("mass", "28.349523125", "oz ounce"),
    ("mass", "453.59237", "lb"),
    ("length", "0.0254", "inch inches"),
    ("length", "0.3048", "ft foot feet"),
    ("length", "1e3", "km"),
    ("length", "1609.344", "mi mile"),
    ("speed", "1", "km/h kph"),
    ("speed", "1.609344", "mph"),
    ("bytes", "1e3", "kb"),
    ("percent", "0.01", "% percent"),
    ("temperature", "1", "°c celsius"),
    ("temperature", "0.56", "°f fahrenheit"),
    ("dollars", "1", "$ usd dollar"),
    ("euros", "1", "€ eur euro"),
    ("pounds", "1", "£ gbp"),
    ("yen", "1", "¥ jpy yen"),
)

_BY_SYMBOL = {
    prefix + symbol: (dimension, Decimal(size))
    for dimension, symbols, _ in _METRIC
    for symbol in symbols.split()
    for prefix, (_, size) in _PREFIXES.items()
}
_BY_NAME = {
    prefix + name + plural: (dimension, Decimal(size))
    for dimension, _, names in _METRIC
    for name in names.split()
    for prefix, size in _PREFIXES.values()
    for plural in ("", "s")
} | {
    name + plural: (dimension, Decimal(size))
    for dimension, size, names in _NAMED
    for name in names.split()
    for plural in ("", "s")
}
FAHRENHEIT = _BY_NAME["fahrenheit"]


def unit_of(spelling: str) -> Unit | None:
    """Symbols are read with their case, since mW is not MW."""
    spelling = spelling.replace("µ", "μ")
    return _BY_SYMBOL.get(spelling) or _BY_NAME.get(spelling.lower())
