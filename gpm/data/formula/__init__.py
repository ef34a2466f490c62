"""From a formula to a design: its `syntax`, a `layout` of columns, and their `binding` to rows."""

from gpm.data.formula.frame import from_formula

__all__ = ["from_formula"]
