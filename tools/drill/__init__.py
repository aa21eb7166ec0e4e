"""The fault drill: pull-request events through real processes, while things break."""
