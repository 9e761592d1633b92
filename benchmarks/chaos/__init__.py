"""`make chaos`: real processes under load and random faults, judged by records kept outside Envoy.

`app` is the host under test, and `fleet` its processes. `people` use it while `faults` hit it.
`verdict` then compares what Envoy says with the tools' `journal` and the people's own notes.
"""
