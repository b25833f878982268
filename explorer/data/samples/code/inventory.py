"""Track stock levels and work out what needs reordering."""

import csv
from dataclasses import dataclass
from pathlib import Path


class OutOfStockError(Exception):
    """Raised when an order asks for more than is on the shelf."""


@dataclass
class Item:
    sku: str
    name: str
    quantity: int
    reorder_level: int = 10
    case_size: int = 1


class Inventory:
    def __init__(self, items: list[Item]) -> None:
        self._items = {item.sku: item for item in items}

    @classmethod
    def from_csv(cls, path: Path) -> "Inventory":
        # Spreadsheet exports often start with a byte order mark.
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        return cls([Item(row["sku"], row["name"], int(row["quantity"])) for row in rows])

    def receive(self, sku: str, count: int) -> None:
        if count <= 0:
            raise ValueError(f"count must be positive, got {count}")
        self._items[sku].quantity += count

    def ship(self, order: dict[str, int]) -> None:
        """Remove a whole order from stock, or nothing if any line is short."""
        for sku, count in order.items():
            available = self._items[sku].quantity
            if count > available:
                raise OutOfStockError(f"{sku}: wanted {count}, have {available}")
        for sku, count in order.items():
            self._items[sku].quantity -= count

    def reorder_list(self) -> dict[str, int]:
        """Return the units needed to bring low items up to twice their reorder level."""
        wanted = {}
        for sku, item in sorted(self._items.items()):
            if item.quantity > item.reorder_level:
                continue
            # Suppliers only sell full cases, so round up.
            shortfall = 2 * item.reorder_level - item.quantity
            wanted[sku] = -(-shortfall // item.case_size) * item.case_size
        return wanted
