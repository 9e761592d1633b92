"""One use of a tool, from any caller. Nothing here knows what a chat is.

A call passes through `intake`, `deciding`, `running` and `execution`. On the way, `gathering`
collects facts, `tools/gate.py` decides, and `applying` changes the call's state.
"""
