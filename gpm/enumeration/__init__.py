"""The exact posterior, by enumeration."""
