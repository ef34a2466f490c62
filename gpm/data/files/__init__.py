"""Tables from files, whole or as a stream of batches."""

from gpm.data.files.table import needs_streaming, read_file, read_table

__all__ = ["needs_streaming", "read_file", "read_table"]
