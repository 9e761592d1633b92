"""Declaring, permitting and running a tool. No database and no HTTP."""
