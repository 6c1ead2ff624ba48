"""An audit as terminal tables, JSON, plots and one HTML page."""
