"""The shop's write behind ctrlrun. For each count that it reads, it prints that many calls' CPU."""

import itertools
import sys
import time
from pathlib import Path

import ctrlrun  # type: ignore[import-not-found]

POLICY = """
schema: ctrlrun.policy/v2
actions:
  refund:
    effect: "refund:{order}"
    rules:
      - decision: allow
"""
Path("ctrlrun.yaml").write_text(POLICY)


def _refund(order: int, amount: int) -> dict[str, int]:
    return {"order": order}


refund = ctrlrun.protect("refund", effect="refund:{order}")(_refund)
orders = itertools.count()
for line in sys.stdin:
    started = time.process_time()
    for order in itertools.islice(orders, int(line)):
        with ctrlrun.context(agent="clerk"):
            if refund(order=order, amount=5) != {"order": order}:
                raise RuntimeError("The call did not run.")
    print(time.process_time() - started, flush=True)
