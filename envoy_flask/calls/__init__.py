"""One use of a tool, from any caller. Nothing here knows what a chat is.

In the order of a call's life: `intake`, `deciding`, `running`, and `reporting` where it goes wrong.
`permissions` asks the rules, and `transitions` makes each move.
"""
