"""Training rows from a table that need not fit in memory."""

from seawall.tabular.streamed._training import streamed_training, table_to_stream
