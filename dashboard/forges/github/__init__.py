"""The GitHub forge. Events only mark a pull request; its refresh reads GitHub, then acts."""
