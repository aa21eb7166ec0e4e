"""The `paceline` command. It ties server and worker together.

Only `paceline.suite` is public.
"""
