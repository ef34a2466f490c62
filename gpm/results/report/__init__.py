"""A result as one self-contained web page."""

from gpm.results.report.page import write_report

__all__ = ["write_report"]
