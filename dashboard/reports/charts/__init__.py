"""The data behind the charts, the overview and the Compare page."""
