"""Background work: threads, leases, the sweep and periodic tasks. `scaled` has its Celery form."""
