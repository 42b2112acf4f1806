"""The questions about one row at the record level, where the groups are its related records.

Most queries need only a `RecordContext`. Importing this package registers what the others do with one.
"""

from xlogic.queries.records import deletions, responsibility  # noqa: F401
