"""What a job tells its user about the data."""

from seawall.workflow.notes._notes import Log, Notes
