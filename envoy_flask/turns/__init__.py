"""The loop: send, step, call, decide, stop, recover.

A person's commands are in `chats`, `sending`, `deciding`, `reporting` and `stopping`. The two
jobs are `step` and `call`, which the `runner` gives threads and `recovery` looks after. All of
them ask a `warrant` what is allowed, then write through a `change`, using `transitions`.
"""
