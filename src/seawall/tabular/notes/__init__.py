"""What a job tells its user about the data."""

from seawall.tabular.notes._notes import Log, Notes
